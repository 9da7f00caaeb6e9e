"""PyTorch's side of a rank: its device, its process groups, and what their backend supports."""

import json
import os
import sys
from pathlib import Path
from typing import Any, Optional

import torch
import torch.distributed as dist

from .link import Message

_TYPE_NAMES = {
    "i8": "int8",
    "u8": "uint8",
    "i16": "int16",
    "u16": "uint16",
    "i32": "int32",
    "u32": "uint32",
    "i64": "int64",
    "u64": "uint64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
}
DTYPES: dict[str, torch.dtype] = {
    ours: getattr(torch, theirs) for ours, theirs in _TYPE_NAMES.items() if hasattr(torch, theirs)
}
OPS: dict[str, Any] = {
    "sum": dist.ReduceOp.SUM,
    "prod": dist.ReduceOp.PRODUCT,
    "min": dist.ReduceOp.MIN,
    "max": dist.ReduceOp.MAX,
    "avg": dist.ReduceOp.AVG,
}


class Backend:
    """Starts the default process group: NCCL if there is a GPU, and otherwise Gloo."""

    def __init__(self, rank: int, world: int, store: Path) -> None:
        for name, value in [("RANK", rank), ("WORLD_SIZE", world)]:
            os.environ[name] = os.environ["LOCAL_" + name] = str(value)
        self.gpus = torch.cuda.device_count() if _has_nccl() else 0
        self.device = torch.device("cpu")
        if self.gpus > 0:
            self.device = torch.device("cuda", rank % self.gpus)
            os.environ["LOCAL_RANK"] = str(self.device.index)
            torch.cuda.set_device(self.device)
        if 0 < self.gpus < world:
            # NCCL refuses two ranks on the same GPU of one host, so each poses as another host.
            os.environ["NCCL_HOSTID"] = f"lockstep-{rank}"
        _seed_apart(rank)
        dist.init_process_group(
            "nccl" if self.gpus > 0 else "gloo",
            store=torch._C._distributed_c10d.FileStore(str(store), world),
            rank=rank,
            world_size=world,
        )
        self._rank = rank
        self._groups: dict[str, Any] = {}

    def group(self, partition: list[list[int]]) -> Any:
        """Returns this rank's group among those of the partition. All ranks must ask together."""
        if not partition:
            return dist.group.WORLD
        key = repr(partition)
        if key not in self._groups:
            for members in partition:
                group = dist.new_group(members)
                if self._rank in members:
                    self._groups[key] = group
        return self._groups[key]

    def synchronise(self) -> None:
        """Waits only for the current stream, as the caller's next kernel would."""
        if self.gpus > 0:
            torch.cuda.current_stream().synchronize()

    def describe(self) -> Message:
        gpu = torch.cuda.get_device_properties(self.device) if self.gpus > 0 else None
        return {
            "library": f"PyTorch {torch.__version__} with {'NCCL' if gpu else 'Gloo'}",
            "gpus": self.gpus,
            "gpu_name": gpu.name if gpu else "",
            "gpu_bytes": gpu.total_memory if gpu else 0,
        }

    def reductions(self, folder: Path) -> dict[str, list[str]]:
        """Returns the operators that the backend has, for each type that it has.

        The first rank of a run is alone. It tries them all, and leaves the answer in the folder.
        """
        answer = folder / "reductions.json"
        if not answer.exists():
            tried = {dtype: [op for op in OPS if self._reduces(dtype, op)] for dtype in DTYPES}
            answer.write_text(json.dumps({dtype: ops for dtype, ops in tried.items() if ops}))
        reductions: dict[str, list[str]] = json.loads(answer.read_text())
        return reductions

    def _reduces(self, dtype: str, op: str) -> bool:
        try:
            dist.all_reduce(torch.zeros(4, dtype=DTYPES[dtype], device=self.device), OPS[op])
        except (RuntimeError, TypeError, ValueError):
            if (dtype, op) == ("f32", "sum"):
                raise
            return False
        return True


def _has_nccl() -> bool:
    return bool(dist.is_nccl_available() and torch.cuda.is_available())


def _seed_apart(rank: int) -> None:
    """Forked ranks would draw the same numbers, which would hide code that needs them to."""
    seed = 0x10C5 + rank
    torch.manual_seed(seed)
    numpy_random: Optional[Any] = sys.modules.get("numpy.random")
    if numpy_random is not None:
        numpy_random.seed(seed)
