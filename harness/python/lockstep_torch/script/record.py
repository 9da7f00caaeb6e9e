"""The files in which a process records what it sees. harness/script/record_reader.cpp reads them.

Both ends come from the same build, so the format is private and has no version.
"""

from __future__ import annotations

import ctypes
import hashlib
import json
import os
import threading
from typing import Any

import torch


def bytes_of(tensor: torch.Tensor) -> bytes:
    dense = tensor.detach().to_dense().cpu().resolve_conj().contiguous()
    return ctypes.string_at(dense.data_ptr(), dense.numel() * dense.element_size())


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _open_to_append(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


class Record:
    """Events go to NAME.events as lines of JSON, and the numbers in them to NAME.numbers.

    Nothing is buffered, so a rank that hangs or crashes leaves all that it has done.
    """

    def __init__(self, folder: str, name: str) -> None:
        self.folder = folder
        self.name = name
        self.is_active = False
        """Set whenever the script does some work, and cleared once that has been reported."""
        self._events = _open_to_append(self.path(name + ".events"))
        self._numbers = _open_to_append(self.path(name + ".numbers"))
        self._written = 0
        self._lock = threading.Lock()

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def add(self, event: str, **fields: Any) -> None:
        os.write(self._events, json.dumps({"event": event, **fields}).encode() + b"\n")

    def store(self, values: torch.Tensor | None) -> int | None:
        """Stores a vector of doubles, and returns the index of its first one in the file."""
        if values is None:
            return None
        with self._lock:
            os.write(self._numbers, bytes_of(values))
            self._written += values.numel()
            return self._written - values.numel()
