"""The process that the supervisor starts for each rank.

It imports PyTorch once, and forks for each run of the script. Rank 0's process stays to run the
script as one process too, whenever the supervisor leaves an order in the folder.
"""

from __future__ import annotations

import gc
import itertools
import json
import os
import signal
import sys
import time
from typing import Any

_OLDEST_PYTORCH = (2, 5)


def _why_pytorch_cannot_run() -> str:
    mend = "install PyTorch there, or name the interpreter that has it with --python"
    try:
        import torch.distributed
    except Exception as error:  # A broken installation may raise anything.
        return f"{sys.executable} cannot import torch ({error}); {mend}"
    if tuple(map(int, torch.__version__.split(".")[:2])) < _OLDEST_PYTORCH:
        oldest = ".".join(map(str, _OLDEST_PYTORCH))
        return (
            f"{sys.executable} has PyTorch {torch.__version__}, and scripts need {oldest} or later"
        )
    if not torch.distributed.is_available():
        return f"the PyTorch of {sys.executable} was built without torch.distributed; {mend}"
    return ""


def _run_in_child(job: dict[str, Any], name: str, rank: int, order: dict[str, Any] | None) -> None:
    from .record import Record
    from .run import run_script

    record = Record(job["folder"], name)
    # The search for the script's model then need not look through all of PyTorch's objects.
    gc.freeze()
    child = os.fork()
    if child == 0:
        code = run_script(record, job, rank, order)
        # The ranks that still run may need this one's connections, so it lives on until all end.
        while code == 0:
            time.sleep(60)
        os._exit(code)
    while (ended := os.waitpid(child, os.WNOHANG))[0] == 0:
        if os.path.exists(record.path(name + ".end")):
            os.kill(child, signal.SIGKILL)
        time.sleep(0.02)
    record.add("ended", code=os.waitstatus_to_exitcode(ended[1]), time=time.monotonic())


def main() -> None:
    job = json.loads(os.environ.pop("LOCKSTEP_SCRIPT"))
    job["script"], *job["arguments"] = sys.argv[1:]
    rank = int(os.environ.pop("LOCKSTEP_RANK"))
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Counting the GPUs must not start CUDA, which does not survive a fork.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    if problem := _why_pytorch_cannot_run():
        sys.exit(problem)
    _run_in_child(job, f"rank-{rank}", rank, None)
    for number in itertools.count():
        path = os.path.join(job["folder"], f"one-{number}.order")
        while rank != 0 or not os.path.exists(path):
            time.sleep(0.02 if rank == 0 else 60)
        with open(path) as file:
            _run_in_child(job, f"one-{number}", 0, json.load(file))
