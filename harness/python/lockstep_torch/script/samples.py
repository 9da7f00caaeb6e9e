"""Stores samples, so that another process can read them and equal ones have equal bytes."""

from __future__ import annotations

import io
import pickle
from collections.abc import Iterator
from typing import Any

import torch

from .record import bytes_of


def _rebuild(data: bytes, dtype: torch.dtype, shape: tuple[int, ...], device: str) -> torch.Tensor:
    if not data:
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.frombuffer(bytearray(data), dtype=dtype).view(shape).to(device)


class _Pickler(pickle.Pickler):
    # PyTorch would store the whole data set with each row that is a view of it.
    def reducer_override(self, value: object) -> Any:
        if type(value) is not torch.Tensor or value.layout != torch.strided:
            return NotImplemented
        return _rebuild, (bytes_of(value), value.dtype, tuple(value.shape), value.device.type)


def freeze(value: object) -> bytes | None:
    """Returns None for a value that cannot be pickled."""
    stream = io.BytesIO()
    try:
        _Pickler(stream).dump(value)
    except Exception:  # The user's own classes may raise anything.
        return None
    return stream.getvalue()


def append_to(path: str, entry: object) -> None:
    with open(path, "ab") as file:
        pickle.dump(entry, file)


def entries_of(path: str) -> Iterator[Any]:
    """A rank that has stored nothing has no file, and one that was ended may have half an entry."""
    try:
        with open(path, "rb") as file:
            while True:
                yield pickle.load(file)
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return
