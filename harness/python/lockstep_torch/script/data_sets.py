"""Says how a DataLoader shares out its data, which a few steps of a long epoch cannot show."""

from __future__ import annotations

from typing import Any

from torch.utils import data

from .noise import borrowed_generators
from .record import digest
from .samples import freeze


def length_of(sized: Any) -> int | None:
    try:
        return len(sized)
    except (TypeError, NotImplementedError):
        return None


def whole_data_set(dataset: Any, indices: list[int]) -> tuple[Any, list[int]]:
    while isinstance(dataset, data.Subset):
        dataset, indices = dataset.dataset, [int(dataset.indices[index]) for index in indices]
    return dataset, indices


def _samplers(loader: data.DataLoader[Any]) -> list[Any]:
    """The loader's samplers, with those that they wrap."""
    found: list[Any] = []
    waiting: list[Any] = [loader.sampler if loader.batch_sampler is None else loader.batch_sampler]
    while waiting and len(found) < 8:
        found.append(sampler := waiting.pop())
        inner = (getattr(sampler, name, None) for name in ("sampler", "batch_sampler"))
        waiting += [each for each in inner if each is not None]
    return found


def _shuffles(sampler: Any) -> bool:
    random = (data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler)
    return isinstance(sampler, random) or getattr(sampler, "shuffle", None) is True


def describe_sampler(loader: data.DataLoader[Any]) -> dict[str, Any]:
    samplers = _samplers(loader)
    facts: dict[str, object] = {
        "size": length_of(loader.dataset) or 0,
        "batches": length_of(loader) or 0,
        "shuffles": any(map(_shuffles, samplers)),
        "repeats": any(getattr(sampler, "replacement", False) is True for sampler in samplers),
        "fills_batches": any(type(each).__name__ == "BatchSamplerShard" for each in samplers),
    }
    for each in samplers:
        if isinstance(each, data.DistributedSampler):
            order = str(each.seed + each.epoch) if each.shuffle else ""
            facts.update(shard=int(each.rank), shards=int(each.num_replicas), order=order)
    return facts


def describe_data_set(dataset: Any) -> dict[str, str]:
    """Hashes a few samples, by which the ranks' data sets can be told to be the same.

    Each is loaded with one seed, so that augmentation does not hide that.
    """
    size = length_of(dataset)
    if not size or isinstance(dataset, data.IterableDataset):
        return {}
    whole, subset = whole_data_set(dataset, list(range(0, size, size // 1000 + 1)))
    last = (length_of(whole) or size) - 1
    samples = []
    try:
        for index in sorted({last * eighths // 8 for eighths in range(9)}):
            with borrowed_generators():
                samples.append(freeze(whole[index]) or b"")
    except Exception:  # It may need what only a worker process sets up.
        return {}
    # A data set that ignores its index draws at random, so its indices mean nothing.
    if len(set(samples)) == 1:
        return {}
    return {"data_set": digest(b"".join(samples)), "subset": digest(repr(subset).encode())}
