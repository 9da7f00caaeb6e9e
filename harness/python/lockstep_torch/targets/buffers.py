"""Tensors over the memory that a rank shares with its worker."""

import ctypes
import mmap
import os

import torch

from .link import Message

_MAP_FIXED = 0x10
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long]


def _map(address: int, length: int, access: int, flags: int, file: int) -> int:
    start: int = _libc.mmap(address, length, access, flags, file, 0)
    if start == -1:
        raise MemoryError(os.strerror(ctypes.get_errno()))
    return start


class SharedBuffer:
    """One of the worker's buffers, mapped between two regions that fault when touched."""

    def __init__(self, file: int, guard_bytes: int) -> None:
        self._file = file
        self._guard_bytes = guard_bytes
        self._capacity = 0
        self.address = 0

    def fit(self, capacity: int) -> bool:
        """Maps the buffer anew if it has grown, and returns whether it has.

        The old mapping stays, because the target may still hold tensors in it.
        """
        if capacity == self._capacity:
            return False
        whole = capacity + 2 * self._guard_bytes
        start = _map(0, whole, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1) + self._guard_bytes
        access = mmap.PROT_READ | mmap.PROT_WRITE
        self.address = _map(start, capacity, access, mmap.MAP_SHARED | _MAP_FIXED, self._file)
        self._bytes = (ctypes.c_char * capacity).from_address(self.address)
        self._capacity = capacity
        return True

    def elements(self, dtype: torch.dtype, first: int, count: int) -> torch.Tensor:
        if count == 0:
            return torch.empty(0, dtype=dtype)
        offset = first * torch.empty(0, dtype=dtype).element_size()
        return torch.frombuffer(self._bytes, dtype=dtype, count=count, offset=offset)


class Storage:
    """The part of a buffer that one call uses, with the known bytes round it.

    On a GPU it is a copy, until `hand_back`.
    """

    def __init__(
        self, buffer: SharedBuffer, place: Message, dtype: torch.dtype, device: torch.device
    ) -> None:
        self._on_host = buffer.elements(dtype, place["first"], place["length"])
        self._on_device = self._on_host.to(device)
        self._before: int = place["before"]

    def tensor(self, first: int, count: int, stride: int = 1) -> torch.Tensor:
        """Returns a tensor that is not a view to autograd, so the target may do anything to it."""
        whole = self._on_device
        storage = whole.untyped_storage()
        return whole.new_empty(0).set_(storage, self._before + first, (count,), (stride,))

    def tensor_at_start(self, first: int, count: int) -> torch.Tensor:
        """Does the same, but gives the tensor a storage that begins with it."""
        whole = self._on_device
        storage = whole.untyped_storage()[(self._before + first) * whole.element_size() :]
        return whole.new_empty(0).set_(storage, 0, (count,), (1,))

    def hand_back(self) -> None:
        if self._on_device is not self._on_host:
            self._on_host.copy_(self._on_device)
