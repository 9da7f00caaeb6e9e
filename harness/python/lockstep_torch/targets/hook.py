"""The target `hook:FILE.py:NAME`: a communication hook of DistributedDataParallel."""

import functools
import inspect
from typing import Any, Callable

import torch
import torch.distributed as dist

from .calls import BadResult, Call
from .function import GROUP_NAME
from .loading import Misuse


class Bucket:
    """Stands in for `GradBucket`, which has no constructor.

    A real one would need a DDP model for every size, whose own collectives would run between the
    calls under test, and whose buffer would lie outside the guards.
    """

    def __init__(self, index: int, is_last: bool, buffer: torch.Tensor) -> None:
        self._index = index
        self._is_last = is_last
        self._buffer = buffer
        self._count = buffer.numel()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Makes `isinstance(bucket, dist.GradBucket)` hold."""
        return torch._C._distributed_c10d.GradBucket

    def index(self) -> int:
        return self._index

    def is_last(self) -> bool:
        return self._is_last

    def buffer(self) -> torch.Tensor:
        return self._buffer

    def set_buffer(self, buffer: torch.Tensor) -> None:
        self._buffer = buffer

    def gradients(self) -> list[torch.Tensor]:
        shapes = _shapes_for(self._count)
        parts = self._buffer[: self._count].split([shape.numel() for shape in shapes])
        return [part.view(shape) for part, shape in zip(parts, shapes)]

    def parameters(self) -> list[torch.Tensor]:
        return list(_parameters(self._index, self._count, self._buffer.dtype, self._buffer.device))


def _shapes_for(count: int) -> list[torch.Size]:
    """Shares the elements between a weight and a bias, if there are enough of them."""
    if count < 5:
        return [torch.Size([count])]
    rows = int((count - 1) ** 0.5)
    columns = (count - 1) // rows
    return [torch.Size([rows, columns]), torch.Size([count - rows * columns])]


@functools.lru_cache(maxsize=16)
def _parameters(
    index: int, count: int, dtype: torch.dtype, device: torch.device
) -> tuple[torch.Tensor, ...]:
    """A hook may keep state for each parameter, so a bucket that comes again has the same ones."""
    return tuple(
        torch.nn.Parameter(torch.zeros(shape, dtype=dtype, device=device))
        for shape in _shapes_for(count)
    )


class Hook:
    def __init__(self, hook: Callable[..., Any], name: str) -> None:
        try:
            signature = inspect.signature(hook)
            signature.bind(None, None)
        except (TypeError, ValueError):
            raise Misuse(
                f"'{name}' must be NAME(state, bucket); a function of a tensor is py:FILE.py:NAME"
            ) from None
        self._hook = hook
        wants_group = GROUP_NAME.fullmatch(next(iter(signature.parameters)))
        self._state = dist.group.WORLD if wants_group else None
        self.collectives = ["all_reduce"]
        self.ops = ["avg"]
        self.only_floats = True
        self.takes_group = False

    def run(self, call: Call) -> list[torch.Tensor]:
        """As in DDP, every bucket is handed over before the first future is waited for."""
        if not call.in_place:
            call.output.copy_(call.input)
        count = call.output.numel()
        buckets = min(call.buckets, count)
        ends = [count * index // buckets for index in range(buckets + 1)]
        sizes = [end - first for first, end in zip(ends, ends[1:])]
        futures = []
        for index, size in enumerate(sizes):
            buffer = call.storage.tensor_at_start(ends[index], size)
            # DDP calls its hook from the backward pass.
            with torch.no_grad():
                future = self._hook(self._state, Bucket(index, index == buckets - 1, buffer))
            if not isinstance(future, torch._C.Future):
                raise BadResult(
                    f"returned {_kind_of(future)}, but DDP needs a torch.futures.Future"
                )
            futures.append(future)
        return [_gradient_of(future, size) for future, size in zip(futures, sizes)]


def _gradient_of(future: Any, count: int) -> torch.Tensor:
    """DDP takes as many elements as it needs, so a padded result is right."""
    value = future.wait()
    if not isinstance(value, torch.Tensor):
        raise BadResult(f"returned a future of {_kind_of(value)}, but DDP needs a single tensor")
    if value.numel() < count:
        raise BadResult(
            f"returned a future of {value.numel():,} elements for a bucket of {count:,}"
        )
    return value.reshape(-1)[:count]


def _kind_of(value: Any) -> str:
    return "None" if value is None else f"a {type(value).__name__}"
