"""Runs the script in this process, in the surroundings that torchrun would give it."""

from __future__ import annotations

import multiprocessing
import os
import runpy
import sys
import threading
import time
import traceback
from typing import Any

import torch
import torch._dynamo  # The first optimizer would import it in every run, which takes seconds.

from . import stack
from .checkpoints import note_checkpoints
from .collectives import meet_through_file, record_collectives
from .cpu import run_on_cpu
from .frameworks import prepare_frameworks
from .noise import seed_generators, turn_off_noise
from .patching import replaces
from .record import Record
from .roles import OneProcess, Rank
from .steps import Role, StepWatcher


def _set_variables(rank: int, world: int) -> None:
    for name in ("RANK", "LOCAL_RANK", "ROLE_RANK"):
        os.environ[name] = str(rank)
    for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"):
        os.environ[name] = str(world)
    os.environ.update(
        GROUP_RANK="0",
        GROUP_WORLD_SIZE="1",
        MASTER_ADDR="127.0.0.1",
        MASTER_PORT="29500",
        TORCHELASTIC_RUN_ID="lockstep",
        TORCHELASTIC_RESTART_COUNT="0",
        TORCHELASTIC_MAX_RESTARTS="0",
        GLOO_SOCKET_IFNAME="lo",
    )
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")


def _refuse_to_spawn(record: Record) -> None:
    def refuse(*args: Any, **kwargs: Any) -> None:
        record.add(
            "refused",
            message="the script starts its own ranks with torch.multiprocessing. Lockstep starts "
            "them as torchrun does, so let it read RANK and WORLD_SIZE from the environment",
        )
        os._exit(1)

    for name in ("spawn", "start_processes"):
        replaces(torch.multiprocessing, name)(refuse)


def _report_from_aside(record: Record) -> None:
    """Says that the script is still at work, and where it stands once the supervisor asks."""
    while not os.path.exists(record.path(record.name + ".where")):
        time.sleep(0.1)
        if record.is_active:
            record.is_active = False
            record.add("active")
    record.add("stack", at=stack.whole_stack())


def _describe_failure(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"it called exit({error.code!r})"
    failure = traceback.TracebackException.from_exception(error)
    failure.stack[:] = [
        frame
        for frame in failure.stack
        if not stack.is_ours(frame.filename) and "runpy" not in frame.filename
    ]
    return "".join(failure.format()).rstrip()


def run_script(record: Record, job: dict[str, Any], rank: int, order: dict[str, Any] | None) -> int:
    """Runs as a rank, or with an `order` as the one process. Returns the exit code."""
    world = job["ranks"] if order is None else 1
    on_cpu = torch.cuda.device_count() < job["ranks"]
    sys.argv = [job["script"], *job["arguments"]]
    # Our own folder stays on the path, for the processes that a DataLoader may spawn.
    sys.path = [os.path.dirname(os.path.realpath(job["script"])), *sys.path[1:], sys.path[0]]
    _set_variables(rank, world)
    seed_generators((job["seed"] * 1009 + rank) % 2**63)
    meet_through_file(record.path("store-ranks" if order is None else record.name), rank, world)
    if on_cpu:
        run_on_cpu(world)
    turn_off_noise()
    prepare_frameworks(world, on_cpu)
    note_checkpoints(record)
    # A DataLoader's workers are killed before they can remove their sockets.
    vars(multiprocessing.current_process())["_config"]["tempdir"] = record.folder
    _refuse_to_spawn(record)

    role: Role = (
        Rank(record, rank, job["steps"])
        if order is None
        else OneProcess(record, order, job["ranks"])
    )
    watcher = StepWatcher(record, role)
    watcher.install()
    record_collectives(record, watcher.collective_context)
    threading.Thread(target=_report_from_aside, args=(record,), daemon=True).start()
    record.add("started", torch=str(torch.__version__), device="cpu" if on_cpu else "cuda")
    try:
        runpy.run_path(job["script"], run_name="__main__")
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code not in (0, None):
            record.add("failed", message=_describe_failure(error), time=time.monotonic())
            return 1
    watcher.finish()
    record.add("finished")
    return 0
