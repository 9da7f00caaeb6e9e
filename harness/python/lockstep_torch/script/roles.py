"""The two kinds of process that run the script: a rank, and the one process that stands for all."""

from __future__ import annotations

import contextlib
import math
import os
import pickle
import time
from typing import Any, NoReturn

import torch

from .inputs import Forward, Swap
from .loaders import Epoch, LoaderRecorder, LoaderReplayer
from .parameters import Model, join_shards
from .record import Record
from .samples import append_to, entries_of, freeze

_FEWEST_STEPS = 5
# A run takes as many steps as are cheap. It may spend more to get into a second epoch.
_CHEAP_STEPS, _CHEAP_SECONDS = 100, 2
_MOST_STEPS, _MOST_SECONDS = 300, 8
_MOST_STORED_BYTES = 1 << 30


def _stop(record: Record) -> NoReturn:
    """Exiting would break the connections of ranks that are still in the step before."""
    record.add("stopped")
    while True:
        time.sleep(60)


class Rank:
    """Stores the weights and the data of each step, and stops after enough steps."""

    gradient_scale = 1.0

    def __init__(self, record: Record, rank: int, steps: int | None) -> None:
        self.record = record
        self.rank = rank
        self.steps = steps
        self.loaders = LoaderRecorder(record)
        self.epoch: Epoch | None = None
        self.backward_passes = 0
        self.step_began = 0.0
        self.buffers: dict[str, torch.Tensor] = {}

    def before_forward(self, model: Model, step: int) -> None:
        # The forward pass may change them, as spectral normalisation does.
        self.buffers = {name: tensor.detach().clone() for name, tensor in model.buffers().items()}

    def swap(self, step: int, micro_batch: int) -> Swap | None:
        return None

    def note_evaluation(self) -> None:
        self.loaders.note_evaluation()

    def begin_step(self, model: Model, step: int) -> None:
        if self.steps is None and step == 2:
            self.steps = self._agree(self._steps_wanted(model))
        if self.steps is not None and step >= self.steps:
            _stop(self.record)
        shards = model.shards(self.buffers)
        if self.rank == 0 or any(region for _, region, _ in shards.values()):
            path = self.record.path(f"weights-{step}-{self.rank}")
            append_to(path, freeze(shards))
        self.step_began = time.process_time()

    def end_backward(self, step: int, forwards: list[Forward]) -> dict[str, Any]:
        self.backward_passes += 1
        self.epoch = self.loaders.note_training()
        append_to(self.record.path(self.record.name + ".forwards"), (step, forwards))
        return {"epoch": self.epoch.key, "draws": self.epoch.draws} if self.epoch else {}

    def _steps_wanted(self, model: Model) -> int:
        """Judges by the second step, since the first one is slow."""
        seconds = max(time.process_time() - self.step_began, 1e-6)
        size = sum(each.tensor.numel() * each.tensor.element_size() for each in model.parameters)
        room = _MOST_STORED_BYTES / max(size, 1)
        steps = int(max(_FEWEST_STEPS, min(_CHEAP_STEPS, _CHEAP_SECONDS / seconds, room)))
        if self.epoch is None or not self.epoch.batches:
            return steps
        draws_in_step = min(self.backward_passes, self.epoch.draws) / 2
        in_epoch = math.ceil(self.epoch.batches / max(draws_in_step, 1))
        is_near = in_epoch <= min(_MOST_STEPS, _MOST_SECONDS / seconds, room)
        return max(steps, in_epoch + 3) if is_near else steps

    def _agree(self, steps: int) -> int:
        """The first rank to get here decides for all. A collective could disturb the script's."""
        path = self.record.path("steps")
        with contextlib.suppress(FileExistsError):
            os.symlink(str(steps), path)
        return int(os.readlink(path))


class OneProcess:
    """Begins each step from the ranks' weights, and trains on the data of all of them.

    The order says how it gets that data. With "samples" its loaders replay the ranks' samples, with
    "arguments" the data is swapped as it enters the model, and with "own" it is left alone.
    """

    def __init__(self, record: Record, order: dict[str, Any], world: int) -> None:
        self.record = record
        self.world = world
        self.steps: int = order["steps"]
        self.merged: int = order["merged"]
        self.gradient_scale: float = order["gradient_scale"]
        self.weights: tuple[int, dict[str, torch.Tensor]] = (-1, {})
        self.forwards: dict[int, list[list[Forward]]] = {}
        if order["feed"] == "samples":
            LoaderReplayer(record, order["sources"], self.merged)
        for rank in range(world if order["feed"] == "arguments" else 0):
            for step, used in entries_of(record.path(f"rank-{rank}.forwards")):
                self.forwards.setdefault(step, [[] for _ in range(world)])[rank] += used

    def _weights_of(self, step: int) -> dict[str, torch.Tensor]:
        if self.weights[0] != step:
            paths = (self.record.path(f"weights-{step}-{rank}") for rank in range(self.world))
            shards = [pickle.loads(entry) for path in paths for entry in entries_of(path)]
            self.weights = step, join_shards(shards)
        return self.weights[1]

    def before_forward(self, model: Model, step: int) -> None:
        model.load(self._weights_of(step), model.buffers())

    def swap(self, step: int, micro_batch: int) -> Swap | None:
        parts = [each for same in zip(*self.forwards.get(step, [])) for each in same]
        if not parts:
            return None
        # If this process takes more micro-batches than expected, the run only counts them.
        first = micro_batch * self.merged % len(parts)
        return Swap(parts[first : first + self.merged])

    def note_evaluation(self) -> None:
        pass

    def begin_step(self, model: Model, step: int) -> None:
        if step >= self.steps:
            _stop(self.record)
        if model.load(self._weights_of(step), {}):
            self.record.add("other weights")

    def end_backward(self, step: int, forwards: list[Forward]) -> dict[str, Any]:
        return {}
