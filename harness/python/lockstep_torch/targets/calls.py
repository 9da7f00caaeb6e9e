"""What each kind of target is given for one call, and how it is run."""

from dataclasses import dataclass
from typing import Any, Protocol

import torch

from .buffers import Storage


@dataclass
class Call:
    collective: str
    op: Any
    root: int  # It is a rank of the group.
    group: Any
    input: torch.Tensor  # In place, it is the output, or one of the two is a part of the other.
    output: torch.Tensor
    in_place: bool
    storage: Storage  # The output's.
    buckets: int

    def single_tensor(self) -> torch.Tensor:
        """Returns the argument for a target that takes only one, which it may change in any way."""
        if not self.in_place:
            self.output.copy_(self.input)
        return self.storage.tensor(0, self.output.numel(), self.output.stride(0))


class Target(Protocol):
    collectives: list[str]
    ops: list[str]
    only_floats: bool
    takes_group: bool

    def run(self, call: Call) -> list[torch.Tensor]:
        """Waits for what the target hands back, and returns the tensors that hold the result.

        Joined together, they are the output. They may lie in it already.
        """


class BadResult(Exception):
    """What the target returned cannot be its result. The message continues "rank 0 ..."."""
