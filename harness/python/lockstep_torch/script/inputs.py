"""Watches the data that enters the model and the loss.

If a script has no DataLoader to replay, one process is given the ranks' data at these two places.
"""

from __future__ import annotations

import pickle
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from .patching import Function
from .record import bytes_of, digest
from .samples import freeze

_MOST_HASHED_ROWS = 4096
_PRODUCTS = ("mul", "mul_", "multiply", "__mul__", "__rmul__", "__imul__")
_QUOTIENTS = ("div", "div_", "divide", "true_divide", "__truediv__", "__itruediv__")


def tensors_in(value: object) -> list[torch.Tensor]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _is_data(value: object) -> bool:
    return isinstance(value, torch.Tensor) and not value.requires_grad and value.dim() > 0


@dataclass
class Forward:
    """One call of the model on data, with what the loss did afterwards."""

    rows: int
    elements: int
    tokens: int
    row_digests: list[str]
    arguments: bytes | None
    operands: list[bytes | None] = field(default_factory=list)
    """The data, such as labels, that met the model's output outside the model."""
    targets: int = 0
    """How many targets a cross-entropy counted."""
    factor: float = 1.0
    """The product of the numbers by which the loss was scaled outside the model."""
    summed: bool = False
    averaged: bool = False
    normalised_by_hand: bool = False
    """A sum was scaled by a number, which may have been counted from the data."""
    is_used: bool = False
    """A backward pass went through it."""


def describe_forward(arguments: object) -> Forward | None:
    """Returns None for a call that gets no data, or gets the output of another module."""
    tensors = tensors_in(arguments)
    batch = list(filter(_is_data, tensors))
    if not batch or any(tensor.grad_fn is not None for tensor in tensors):
        return None
    rows = len(batch[0])
    columns = [bytes_of(tensor) for tensor in batch if len(tensor) == rows]
    digests = [
        digest(b"".join(c[row * len(c) // rows : (row + 1) * len(c) // rows] for c in columns))
        for row in range(rows if rows <= _MOST_HASHED_ROWS else 0)
    ]
    return Forward(
        rows=rows,
        elements=batch[0].numel(),
        tokens=0 if batch[0].is_floating_point() else batch[0].numel(),
        row_digests=digests or [digest(b"".join(columns))] * bool(rows),
        arguments=freeze(batch),
        normalised_by_hand=any(tensor.dim() == 0 for tensor in tensors),
    )


def _note_scaling(forward: Forward, operands: Any, divides: bool) -> None:
    for each in operands:
        is_tensor = isinstance(each, torch.Tensor)
        if isinstance(each, (int, float)) or (
            is_tensor and each.numel() == 1 and not each.requires_grad
        ):
            number = float(each)
            forward.factor *= 1 / number if divides and number else number
            forward.normalised_by_hand |= forward.summed


def _joined(parts: list[torch.Tensor], own: torch.Tensor) -> torch.Tensor:
    return torch.cat(parts).to(own.device)


class Swap:
    """The data of some of the ranks' forward passes, which one forward pass is to get instead."""

    def __init__(self, forwards: list[Forward]) -> None:
        self._arguments = zip(*(pickle.loads(each.arguments or b"") for each in forwards))
        self._operands = zip(*(each.operands for each in forwards))

    def arguments(self, own: Any) -> Any:
        def swap(leaf: Any) -> Any:
            return _joined(list(next(self._arguments)), leaf) if _is_data(leaf) else leaf

        return pytree.tree_map(swap, own)

    def operand(self, own: torch.Tensor) -> torch.Tensor:
        return _joined([pickle.loads(each or b"") for each in next(self._operands)], own)


class LossWatcher(TorchFunctionMode):
    """Sees each operation between the call of the model and the backward pass."""

    def __init__(self) -> None:
        super().__init__()
        self.forward: Forward | None = None
        self.swap: Swap | None = None
        self.is_in_model = False

    def __torch_function__(
        self, func: Function, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        forward = self.forward
        if forward is None or not torch.is_grad_enabled():
            return func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        on_output = any(isinstance(each, torch.Tensor) and each.requires_grad for each in args)
        if on_output and not self.is_in_model:
            args = pytree.tree_map(lambda leaf: self._operand(forward, leaf), args)
            if "target" in kwargs:
                kwargs = {**kwargs, "target": self._operand(forward, kwargs["target"])}
            forward.summed |= name == "sum" or kwargs.get("reduction") == "sum"
            forward.averaged |= name == "mean" or kwargs.get("reduction") == "mean"
            if name in _PRODUCTS + _QUOTIENTS:
                _note_scaling(forward, args, name in _QUOTIENTS)
        if name in ("cross_entropy", "nll_loss") and not args[1].is_floating_point():
            forward.targets += int((args[1] != kwargs.get("ignore_index", -100)).sum())
        return func(*args, **kwargs)

    def _operand(self, forward: Forward, value: Any) -> Any:
        if not _is_data(value) or (value.numel() == 1 and forward.rows > 1):
            return value
        if self.swap is not None:
            return self.swap.operand(value)
        forward.operands.append(freeze(value))
        return value
