"""Sees the collectives that the user's code starts, by standing in front of ProcessGroup's methods.

Every function of torch.distributed ends in one of those, however it was imported.
"""

import re
import sys
import traceback
from collections.abc import Iterator
from typing import Any, Callable, NamedTuple, Optional

import torch
import torch.distributed as dist

from . import frames
from .link import Link

_COLLECTIVE = re.compile("reduce|broadcast|gather|scatter|all_?to_?all")
_TRANSFER = re.compile("send|recv")

_Stack = list[tuple[str, int]]  # Files and lines, the innermost first.


class _Started(NamedTuple):
    name: str
    work: Any
    tensors: list[torch.Tensor]
    stack: _Stack


class Interception:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._is_view = False
        self._started: list[_Started] = []
        for name, method in list(vars(dist.ProcessGroup).items()):
            if callable(method) and (_COLLECTIVE.search(name) or _TRANSFER.search(name)):
                setattr(dist.ProcessGroup, name, self._wrap(name, getattr(dist.ProcessGroup, name)))

    def begin_call(self, is_view: bool) -> None:
        self._is_view = is_view
        self._started.clear()

    def require_finished(self, results: list[torch.Tensor]) -> None:
        """Stops the rank if a collective that it started is still at work on one of the results.

        The values would be wrong only by a race, and might turn up in a later call's buffer.
        """
        for started in self._started:
            # A single rank's collective changes nothing, and ends too soon to be caught every time.
            if dist.get_world_size() == 1:
                started.work.wait()
            elif any(_overlap(a, b) for a in started.tensors for b in results) and _runs(
                started.work
            ):
                self._link.stop(
                    "left_running",
                    f"returned while its {started.name}{_place(started.stack)} was still under "
                    "way; wait for the work, or return it",
                )

    def _wrap(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        # A send reports that it is complete only once it has been waited for, though a later reply
        # may prove that too. So only collectives are followed.
        is_followed = _COLLECTIVE.search(name) is not None

        def intercepted(*arguments: Any, **keywords: Any) -> Any:
            tensors = list(_tensors_in([arguments, list(keywords.values())]))
            stack = [(f.f_code.co_filename, n) for f, n in traceback.walk_stack(sys._getframe())]
            # Gloo would treat the view as contiguous. That is a fault of `torch`, and not of the
            # function, which only asks of its caller what PyTorch asks of it.
            if self._is_view and not all(tensor.is_contiguous() for tensor in tensors):
                self._link.stop(
                    "declined_form",
                    f"it passes them to torch.distributed{_place(stack)}, "
                    "which is safe only for contiguous tensors",
                )
            work = method(*arguments, **keywords)
            if is_followed and work is not None:
                self._started.append(_Started(name.strip("_"), work, tensors, stack))
            return work

        return intercepted


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors_in(item)


def _place(stack: _Stack) -> str:
    frame = frames.users_frame([traceback.FrameSummary(*line, "") for line in stack[::-1]])
    return f" in {frames.describe(frame)}" if frame else ""


def _extent(tensor: torch.Tensor) -> Optional[tuple[int, int]]:
    if type(tensor) is not torch.Tensor or tensor.is_sparse or tensor.numel() == 0:
        return None
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size()


def _overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    first, second = _extent(a), _extent(b)
    return bool(first and second and first[0] < second[1] and second[0] < first[1])


def _runs(work: Any) -> bool:
    """Gloo completes a work's future, and runs its callbacks, before it marks the work complete."""
    try:
        return not work.is_completed() and not work.get_future().done()
    except RuntimeError:
        return False  # This kind of work has no future, so there is no telling.
