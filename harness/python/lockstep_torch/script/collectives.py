"""Lets the ranks meet through a file, and records each collective that they call."""

from __future__ import annotations

import functools
import importlib
import itertools
from collections.abc import Iterator
from typing import Any, Callable

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import FileStore
from torch.utils import _pytree as pytree

from . import stack
from .record import Record

# The operators through which every call reaches a backend, be it from Python or from DDP's C++.
_OPERATORS = {
    "all_reduce": ("allreduce_", "allreduce_coalesced_"),
    "reduce": ("reduce_",),
    "reduce_scatter": (
        "reduce_scatter_",
        "_reduce_scatter_base_",
        "reduce_scatter_tensor_coalesced_",
    ),
    "all_gather": (
        "allgather_",
        "_allgather_base_",
        "allgather_coalesced_",
        "allgather_into_tensor_coalesced_",
    ),
    "broadcast": ("broadcast_",),
    "gather": ("gather_",),
    "scatter": ("scatter_",),
    "all_to_all": ("alltoall_", "alltoall_base_"),
    "barrier": ("barrier", "monitored_barrier_"),
    "send": ("send",),
    "receive": ("recv_", "recv_any_source_"),
}
_PYTHON_INTERFACE = ("distributed/distributed_c10d.py", "distributed/c10d_logger.py")
_REDUCTIONS = {op.value: name for name, op in dist.ReduceOp.RedOpType.__members__.items()}

# The kernels stay registered for as long as this object lives.
_library = torch.library.Library("c10d", "IMPL")


def meet_through_file(path: str, rank: int, world: int) -> None:
    """Takes the place of torchrun's store, which would listen on every network interface."""
    numbers = itertools.count()

    def meet(url: str, **kwargs: Any) -> Iterator[tuple[FileStore, int, int]]:
        yield FileStore(f"{path}-{next(numbers)}", world), rank, world

    handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
    handlers.update(env=meet, tcp=meet, file=meet)


def _name_of(reduction: Any) -> str:
    if hasattr(reduction, "op"):
        return _REDUCTIONS[reduction.op()]
    # Older versions do not let a kernel read it. Calls from C++ are DDP's, which are sums.
    for frame in stack.frames():
        if frame.f_code.co_filename.endswith(_PYTHON_INTERFACE[0]) and "op" in frame.f_locals:
            named = frame.f_locals["op"]
            return str(getattr(named, "op", named).name)
    return "SUM"


def _describe(arguments: dict[str, Any]) -> tuple[list[torch.Tensor], dict[str, Any]]:
    inputs = [value for name, value in arguments.items() if name.startswith(("input", "tensor"))]
    tensors = [leaf for leaf in pytree.tree_leaves(inputs) if isinstance(leaf, torch.Tensor)]
    group = dist.ProcessGroup.unbox(arguments["process_group"])
    members = dist.distributed_c10d._world.pg_group_ranks.get(group, ())
    return tensors, {
        "group": group.group_name,
        "members": sorted(members),
        "op": _name_of(arguments["reduce_op"]) if "reduce_op" in arguments else "",
        "root": arguments.get("root_rank", -1),
        "elements": sum(tensor.numel() for tensor in tensors),
        "dtype": str(tensors[0].dtype).removeprefix("torch.") if tensors else "",
        "sparse": any(tensor.is_sparse for tensor in tensors),
    }


def record_collectives(
    record: Record, context: Callable[[list[torch.Tensor]], dict[str, Any]]
) -> None:
    """`context` says what the tensors of a call are to the training loop."""
    key = torch._C.DispatchKey.BackendSelect

    def kernel(collective: str, operator: Any, keys: Any, *args: Any) -> Any:
        names = (argument.name for argument in operator._schema.arguments)
        tensors, call = _describe(dict(zip(names, args)))
        by_user = stack.called_by_user(*_PYTHON_INTERFACE)
        record.add(
            "collective",
            name=collective,
            at=stack.users_lines(),
            by_user=by_user,
            variables=stack.names_of(tensors) if by_user else [],
            **call,
            **context(tensors),
        )
        return operator.redispatch(keys.remove(key), *args)

    for collective, names in _OPERATORS.items():
        for name in names:
            operator = getattr(torch.ops.c10d, name).default
            observer = functools.partial(kernel, collective, operator)
            _library.impl(name, observer, key.name, with_keyset=True)
