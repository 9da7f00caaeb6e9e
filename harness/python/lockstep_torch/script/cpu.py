"""Lets a script that names CUDA and NCCL run on the CPU and Gloo."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import device_mesh
from torch.overrides import TorchFunctionMode

from . import stack
from .patching import Function, fix_argument, keep_mode, replaces


def _on_cpu(device: object) -> object:
    """Maps a GPU in any of its spellings, which include a bare number."""
    if isinstance(device, torch.device):
        return torch.device("cpu") if device.type == "cuda" else device
    is_gpu = type(device) is int or (isinstance(device, str) and device.startswith("cuda"))
    return "cpu" if is_gpu else device


class _CpuMode(TorchFunctionMode):
    def __torch_function__(
        self, func: Function, types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        name = getattr(func, "__name__", "")
        if name in ("cuda", "pin_memory", "record_stream"):
            return args[0]
        if func is torch.device and args and _on_cpu(args[0]) == "cpu":
            return torch.device("cpu")
        if name in ("to", "_parse_to"):
            args = [_on_cpu(argument) for argument in args]
        if "device" in kwargs:
            kwargs["device"] = _on_cpu(kwargs["device"])
        if kwargs.get("pin_memory"):
            kwargs["pin_memory"] = False
        return func(*args, **kwargs)


class _Queue:
    """Stands for a stream or an event. On the CPU, work is done as soon as it is queued."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.time = time.perf_counter()

    def record(self, *args: Any) -> None:
        self.time = time.perf_counter()

    def elapsed_time(self, end: _Queue) -> float:
        return 1e3 * (end.time - self.time)

    def synchronize(self, *args: Any) -> None:
        pass

    wait = wait_stream = wait_event = synchronize


def _answer_for_cuda(world: int) -> None:
    answers: dict[str, object] = {
        "set_device": None,
        "set_device_index": None,
        "current_device_index": 0,
        "current_accelerator": torch.device("cpu"),
        "synchronize": None,
        "reset_peak_memory_stats": None,
        "current_device": 0,
        "device_count": world,
        "is_bf16_supported": True,
        "get_device_name": "CPU",
        "get_device_capability": (8, 0),
        "current_stream": _Queue(),
        "stream": contextlib.nullcontext(),
    }

    # Libraries must go on seeing that there is no GPU, or they would take paths that need one.
    def answer(owner: object, name: str) -> None:
        @replaces(owner, name)
        def call(original: Function, *args: Any, **kwargs: Any) -> object:
            return answers[name] if stack.called_by_user() else original(*args, **kwargs)

    for name in answers:
        answer(torch.cuda, name)
        answer(getattr(torch, "accelerator", None), name)
    for name in ("Event", "Stream"):
        replaces(getattr(torch.cuda, name), "__new__")(lambda *args, **kwargs: _Queue())

    # A script that can do without a GPU takes its own path for that. One that insists is humoured.
    @replaces(torch.cuda, "is_available")
    def is_available(_: Function) -> bool:
        return stack.called_by_user() and stack.users_lines()[0]["text"].startswith("assert")


def _use_gloo() -> None:
    for owner in (dist, dist.distributed_c10d):
        fix_argument(owner, "init_process_group", 0, "backend", "gloo")
        fix_argument(owner, "new_group", 2, "backend", None)
        fix_argument(owner, "barrier", 2, "device_ids", None)

        @replaces(owner, "init_process_group")
        def initialise(original: Function, *args: Any, **kwargs: Any) -> Any:
            kwargs.pop("device_id", None)
            return original(*args, **kwargs)

    fix_argument(torch.nn.parallel.DistributedDataParallel, "__init__", 2, "device_ids", None)
    fix_argument(torch.nn.parallel.DistributedDataParallel, "__init__", 3, "output_device", None)
    fix_argument(device_mesh, "init_device_mesh", 0, "device_type", "cpu")
    fix_argument(dist, "init_device_mesh", 0, "device_type", "cpu")


def run_on_cpu(world: int) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    _answer_for_cuda(world)
    _use_gloo()
    fix_argument(torch, "load", 1, "map_location", "cpu")
    fix_argument(torch, "set_default_device", 0, "device", "cpu")
    keep_mode(_CpuMode())
