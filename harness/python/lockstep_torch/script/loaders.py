"""Records the samples that DataLoaders hand out, and replays all ranks' samples in one process.

An epoch is one pass over one loader. It is known by the line that starts it and by how often that
line has started one, which is the same in a world of any size.
"""

from __future__ import annotations

import collections
import itertools
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from torch.utils import data
from torch.utils.data._utils import fetch

from . import stack
from .data_sets import describe_data_set, describe_sampler, length_of, whole_data_set
from .noise import random_state
from .patching import Function, replaces
from .record import Record, digest
from .samples import append_to, entries_of, freeze

_NOTE = "lockstep's note"
_started: collections.Counter[str] = collections.Counter()


def _next_epoch_key() -> str:
    place = " ".join(f"{line['file']}:{line['line']}" for line in stack.users_lines())
    _started[place] += 1
    return f"{digest(place.encode(errors='replace'))}-{_started[place]}"


def _fetch_with_note(original: Function, fetcher: Any, indices: Any) -> dict[str, Any]:
    """Runs where the data is loaded, which may be a worker process. So the note travels along."""
    collate = fetcher.collate_fn
    note: dict[str, Any] = {}
    before = random_state()

    def watch(samples: Any) -> Any:
        loaded = random_state()
        note["random_samples"] = loaded != before
        note["samples"] = [freeze(each) for each in samples] if fetcher.auto_collation else None
        batch = collate(samples)
        note["random_collator"] = random_state() != loaded
        return batch

    fetcher.collate_fn = watch
    try:
        batch = original(fetcher, indices)
    finally:
        fetcher.collate_fn = collate
    is_indexed = fetcher.auto_collation and isinstance(fetcher, fetch._MapDatasetFetcher)
    if is_indexed and all(hasattr(each, "__index__") for each in indices):
        note["indices"] = whole_data_set(fetcher.dataset, [int(each) for each in indices])[1]
    return {_NOTE: pickle.dumps(note), "batch": batch}


@dataclass
class Epoch:
    key: str
    batches: int | None
    dataset: Any
    draws: int = 0
    is_trained_on: bool = False
    is_evaluated: bool = False


class LoaderRecorder:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.path = record.path(record.name + ".samples")
        self.recent: list[Epoch] = []
        """The epochs that have been drawn from, with the latest last."""
        for fetcher in (fetch._MapDatasetFetcher, fetch._IterableDatasetFetcher):
            replaces(fetcher, "fetch")(_fetch_with_note)
        replaces(data.DataLoader, "__iter__")(self._start)
        replaces(data.dataloader._BaseDataLoaderIter, "__next__")(self._draw)

    def note_evaluation(self) -> None:
        if self.recent and not self.recent[-1].is_trained_on:
            epoch = self.recent.pop()
            epoch.is_evaluated = True
            append_to(self.path, ("evaluated", epoch.key, None))

    def note_training(self) -> Epoch | None:
        if not self.recent:
            return None
        epoch = self.recent[-1]
        if not epoch.is_trained_on:
            epoch.is_trained_on = True
            self.record.add("data set", key=epoch.key, **describe_data_set(epoch.dataset))
        return epoch

    def _start(self, original: Function, loader: data.DataLoader[Any]) -> Any:
        iterator = original(loader)
        iterator.lockstep_epoch = epoch = Epoch(
            _next_epoch_key(), length_of(loader), loader.dataset
        )
        append_to(self.path, ("length", _loader_key(loader), epoch.batches))
        self.record.add("epoch", key=epoch.key, at=stack.users_lines(), **describe_sampler(loader))
        return iterator

    def _draw(self, original: Function, iterator: Any) -> Any:
        epoch: Epoch | None = getattr(iterator, "lockstep_epoch", None)
        self.record.is_active = True
        try:
            drawn = original(iterator)
        except StopIteration:
            if epoch is not None:
                append_to(self.path, ("ended", epoch.key, None))
            raise
        if not isinstance(drawn, dict) or _NOTE not in drawn:
            return drawn
        if epoch is not None and not epoch.is_evaluated:
            self._record_draw(epoch, pickle.loads(drawn[_NOTE]))
        return drawn["batch"]

    def _record_draw(self, epoch: Epoch, note: dict[str, Any]) -> None:
        epoch.draws += 1
        self.recent = [*(other for other in self.recent[-8:] if other is not epoch), epoch]
        samples = note.pop("samples", None)
        if samples is None or None in samples:
            return
        append_to(self.path, ("drawn", epoch.key, samples))
        self.record.add("draw", key=epoch.key, contents=list(map(digest, samples)), **note)


def _loader_key(loader: data.DataLoader[Any]) -> tuple[str, int | None]:
    return type(loader.dataset).__name__, length_of(loader.dataset)


@dataclass
class _RecordedEpoch:
    draws: dict[int, list[list[bytes]]] = field(default_factory=dict)
    ended: bool = False


class LoaderReplayer:
    """Each batch is made by the script's own collator, from the samples of `merged` ranks."""

    def __init__(self, record: Record, ranks: int, merged: int) -> None:
        self.merged = merged
        self.parts = ranks // merged
        self.epochs: dict[str, _RecordedEpoch] = {}
        self.lengths: dict[tuple[str, int | None], int | None] = {}
        evaluated = set()
        for rank in range(ranks):
            for kind, key, value in entries_of(record.path(f"rank-{rank}.samples")):
                if kind == "length":
                    self.lengths.setdefault(key, value)
                elif kind == "evaluated":
                    evaluated.add(key)
                elif kind == "drawn":
                    epoch = self.epochs.setdefault(key, _RecordedEpoch())
                    epoch.draws.setdefault(rank, []).append(value)
                elif key in self.epochs:
                    self.epochs[key].ended = True
        for key in evaluated:
            self.epochs.pop(key, None)
        replaces(data.DataLoader, "__iter__")(self._start)
        replaces(data.DataLoader, "__len__")(self._count_batches)

    def _count_batches(self, original: Function, loader: data.DataLoader[Any]) -> Any:
        """Loops use the length to find the last batch, and schedules to find the last step."""
        key = _loader_key(loader)
        # A data set that the script shards itself is longer in one process.
        alike = [length for (kind, _), length in self.lengths.items() if kind == key[0]]
        length = self.lengths.get(key, alike[0] if alike else None)
        return original(loader) if length is None else length * self.parts

    def _start(self, original: Function, loader: data.DataLoader[Any]) -> Any:
        epoch = self.epochs.get(_next_epoch_key())
        return original(loader) if epoch is None else self._batches(loader, epoch)

    def _batches(self, loader: data.DataLoader[Any], epoch: _RecordedEpoch) -> Iterator[Any]:
        batches = [
            list(itertools.chain(*draws[first : first + self.merged]))
            for draws in itertools.zip_longest(*epoch.draws.values(), fillvalue=[])
            for first in range(0, len(draws), self.merged)
        ]
        # The ranks were stopped in this epoch. One process may fetch further ahead than they did.
        spare = itertools.repeat(batches[-1], 0 if epoch.ended else 1000)
        for samples in filter(None, itertools.chain(batches, spare)):
            yield loader.collate_fn([pickle.loads(sample) for sample in samples])
