"""The target `py:FILE.py:NAME`: a function that all-reduces a tensor."""

import inspect
import re
from typing import Any, Callable, Optional

import torch
import torch.distributed as dist

from .backend import OPS
from .calls import BadResult, Call
from .loading import Misuse

_OP_NAME = re.compile(r"(\w+_)?op(erator|eration)?")
GROUP_NAME = re.compile(r"(\w+_)?(group|pg)")
_FORMS = "NAME(tensor) or NAME(tensor, op, group)"


class Function:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._function = function
        self._positional, self._keywords = _plan_arguments(function, name)
        roles = [*self._positional, *self._keywords.values()]
        self.collectives = ["all_reduce"]
        self.ops = list(OPS) if "op" in roles else ["sum"]
        self.only_floats = False
        self.takes_group = "group" in roles

    def run(self, call: Call) -> list[torch.Tensor]:
        tensor = call.single_tensor()
        values = {"op": call.op, "group": call.group}
        returned = self._function(
            tensor,
            *[values[role] for role in self._positional],
            **{name: values[role] for name, role in self._keywords.items()},
        )
        count = call.output.numel()
        result = _await(returned, count)
        if result is None:
            result = tensor
        if result.numel() != count:
            verb = "left its tensor with" if result is tensor else "returned a tensor of"
            raise BadResult(f"{verb} {result.numel():,} elements, where it was given {count:,}")
        return [result]


def _await(returned: Any, count: int) -> Optional[torch.Tensor]:
    """Waits for any work or future in what a function has returned, and returns its tensor."""
    if isinstance(returned, torch.Tensor):
        return returned
    if isinstance(returned, (list, tuple)):
        # A tensor of another size is a part that some work was about, and not the result.
        tensors = [_await(item, count) for item in returned]
        whole = [tensor for tensor in tensors if tensor is not None and tensor.numel() == count]
        return whole[0] if len(whole) == 1 else None
    for method in ["wait", "result"]:
        if callable(getattr(returned, method, None)):
            return _await(getattr(returned, method)(), count)
    return None


def _plan_arguments(function: Callable[..., Any], name: str) -> tuple[list[str], dict[str, str]]:
    """Returns the roles of the arguments after the tensor: those by position, and those by name.

    A parameter with a default keeps it, unless its name or that default shows its role.
    """
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        return [], {}  # A function from a C++ extension may have no signature.
    if not parameters or parameters[0].kind == inspect.Parameter.KEYWORD_ONLY:
        raise Misuse(f"'{name}' takes no tensor; it must be {_FORMS}")
    if [parameter.name for parameter in parameters[1:]] == ["bucket"]:
        raise Misuse(f"'{name}' takes a bucket; a DDP hook is hook:FILE.py:NAME")

    positional: list[str] = []
    keywords: dict[str, str] = {}
    for index, parameter in enumerate(parameters[1:]):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        is_required = parameter.default is parameter.empty
        role = _role_of(parameter, index, [*positional, *keywords.values()], len(parameters))
        if role is None and is_required:
            raise Misuse(f"'{name}' needs an argument '{parameter.name}'; it must be {_FORMS}")
        if role is not None and parameter.kind == parameter.POSITIONAL_ONLY:
            positional.append(role)
        elif role is not None:
            keywords[parameter.name] = role
    return positional, keywords


def _role_of(
    parameter: inspect.Parameter, index: int, taken: list[str], parameters: int
) -> Optional[str]:
    is_op = isinstance(parameter.default, (dist.ReduceOp, type(OPS["sum"])))
    role = None
    if is_op or (_OP_NAME.fullmatch(parameter.name) and parameter.name != "async_op"):
        role = "op"
    elif GROUP_NAME.fullmatch(parameter.name):
        role = "group"
    elif parameter.default is parameter.empty and index < 2 and parameters >= 3:
        role = ["op", "group"][index]
    return None if role in taken else role
