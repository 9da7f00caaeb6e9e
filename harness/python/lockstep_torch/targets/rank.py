"""One rank: it sets up the target, and then runs the calls that its worker asks for."""

import contextlib
import ctypes
import os
import socket
import time
from pathlib import Path
from typing import NoReturn, Optional

import torch
import torch.distributed as dist

from . import preload
from .backend import DTYPES, OPS, Backend
from .buffers import SharedBuffer, Storage
from .calls import BadResult, Call, Target
from .frames import Raised
from .function import Function
from .hook import Hook
from .interception import Interception
from .library import Library
from .link import Link, Message
from .loading import Misuse, load
from .watcher import Watcher

_SIGNALS_LIBRARY = Path(__file__).parents[3] / "python-signals.so"
# An error that follows another rank's death waits this long, so that the death is reported first.
_SECONDS_TO_REPORT_A_DEATH = 1


def run(connection: socket.socket, folder: Path) -> NoReturn:
    """`folder` lasts for the whole run, and holds what the first rank finds out for the others."""
    output, watcher, *files = socket.recv_fds(connection, 1, 4)[1]
    os.dup2(output, 1)
    os.dup2(output, 2)
    link = Link(connection)
    setup = link.receive()
    ctypes.CDLL(str(_SIGNALS_LIBRARY)).lockstep_report_signals(connection.fileno())
    if not setup["timed"]:
        # Gloo's thread spins on a lock that the caller holds. If waking it could preempt the
        # caller, a check with more ranks than cores would take three times as long.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    buffers = [SharedBuffer(file, setup["guard_bytes"]) for file in files]
    rank = Rank(link, Watcher(socket.socket(fileno=watcher)), buffers, setup, folder)
    while True:
        rank.serve(link.receive())


class Rank:
    def __init__(
        self,
        link: Link,
        watcher: Watcher,
        buffers: list[SharedBuffer],
        setup: Message,
        folder: Path,
    ) -> None:
        self._link = link
        self._watcher = watcher
        self._input, self._output = buffers
        self._name: str = setup["name"]
        try:
            self._backend = Backend(setup["rank"], setup["world"], Path(setup["folder"]) / "store")
            self._reductions = self._backend.reductions(folder)
        except Exception as error:
            link.stop("unusable", f"PyTorch cannot start a process group: {error}")

        self._interception: Optional[Interception] = None
        if setup["target"] != "torch" and not setup["timed"]:
            self._interception = Interception(link)
        self._target = target = self._load(setup)
        if setup["describes"] and self._backend.gpus == 0:
            preload.note_modules(folder)
        link.reply(
            "done",
            collectives=target.collectives,
            ops=target.ops,
            dtypes=[
                dtype
                for dtype in self._reductions
                if not target.only_floats or dtype in ("f16", "bf16", "f32", "f64")
            ],
            takes_group=target.takes_group,
            **self._backend.describe(),
        )

    def _load(self, setup: Message) -> Target:
        if setup["target"] == "torch":
            return Library()
        self._watcher.doing = "the import of " + setup["file"]
        try:
            function = load(setup["file"], self._name)
            return (Hook if setup["target"] == "hook" else Function)(function, self._name)
        except Misuse as misuse:
            self._link.stop("misused", str(misuse))
        except BaseException as error:
            self._link.stop("raised", **Raised(error).report())

    def serve(self, request: Message) -> None:
        is_given_op = len(self._target.ops) > 1
        is_lacking = is_given_op and request["op"] not in self._reductions[request["dtype"]]
        # A function may make up for what the backend lacks, but only the backend could define how
        # an average of integers rounds.
        if is_lacking and not DTYPES[request["dtype"]].is_floating_point:
            self._link.reply("unsupported")
            return
        call, storages = self._prepare(request)
        self._watcher.doing = (
            f"the wait for what {self._name} returned" if self._name else call.collective
        )
        timing: Message = {}
        try:
            if "loop" in request:
                timing = self._repeat(call, request["loop"])
            else:
                self._run(call)
        except BaseException as error:
            self._report(error, request, is_lacking)
            return
        for storage in storages:
            storage.hand_back()
        self._link.reply("done", **timing)

    def _prepare(self, request: Message) -> tuple[Call, list[Storage]]:
        used = [(self._output, request["output"])]
        if "input" in request:
            used.append((self._input, request["input"]))
        try:
            grown = [buffer.fit(place["capacity"]) for buffer, place in used]
            dtype, device = DTYPES[request["dtype"]], self._backend.device
            storages = [Storage(buffer, place, dtype, device) for buffer, place in used]
            group = self._backend.group(request["groups"])
        except (MemoryError, RuntimeError) as error:
            if Raised(error).follows_a_death():
                time.sleep(_SECONDS_TO_REPORT_A_DEATH)
            self._link.stop("unusable", f"a Python rank cannot prepare a call: {error}")
        if any(grown):
            self._link.reply("mapped", addresses=[self._input.address, self._output.address])
            self._link.receive()

        in_place = "input" not in request

        def tensor(storage: Storage, count: int, other_count: int) -> torch.Tensor:
            first = request["rank"] * count if in_place and count < other_count else 0
            return storage.tensor(first, count, request["stride"])

        call = Call(
            collective=request["collective"],
            op=OPS[request["op"]],
            root=request["root"],
            group=group,
            input=tensor(storages[-1], request["input_count"], request["output_count"]),
            output=tensor(storages[0], request["output_count"], request["input_count"]),
            in_place=in_place,
            storage=storages[0],
            buckets=request["buckets"],
        )
        return call, storages

    def _run(self, call: Call) -> None:
        interception = self._interception
        if interception:
            interception.begin_call(is_view=not call.output.is_contiguous())
        results = self._target.run(call)
        # On a GPU, waiting for a work only orders the streams, so it may rightly be unfinished.
        if interception and self._backend.gpus == 0:
            interception.require_finished(results)
        _store(results, call.output)

    def _repeat(self, call: Call, loop: Message) -> Message:
        """The worker has just copied the buffers, so the ranks meet before the clock starts."""
        dist.all_reduce(torch.zeros(1, device=self._backend.device), group=call.group)
        self._backend.synchronise()
        moments = [time.perf_counter()]
        for _ in range(loop["calls"]):
            self._run(call)
            if loop["laps"]:
                self._backend.synchronise()
                moments.append(time.perf_counter())
        self._backend.synchronise()
        return {
            "seconds": time.perf_counter() - moments[0],
            "laps": [end - start for start, end in zip(moments, moments[1:])],
        }

    def _report(self, error: BaseException, request: Message, is_lacking: bool) -> None:
        if isinstance(error, BadResult):
            self._link.stop("raised", str(error), error_kind="bad result")
        raised = Raised(error)
        report = raised.report()
        if isinstance(error, SystemExit):
            self._link.stop("exit", **report)
        if raised.is_lack_of_memory():
            self._link.stop("unusable", "a Python rank ran out of memory: it " + report["text"])
        if raised.follows_a_death():
            time.sleep(_SECONDS_TO_REPORT_A_DEATH)
        elif request["stride"] > 1 or (request["groups"] and raised.means_unsupported()):
            # This says nothing about the type and the operator, which it may well support.
            self._link.stop("declined_form", "it " + report["text"])
        if not is_lacking and not raised.means_unsupported():
            self._link.stop("raised", **report)
        print(f"unsupported: it {report['text']}")
        self._link.reply("unsupported")


def _store(results: list[torch.Tensor], output: torch.Tensor) -> None:
    """Copies the results to the output, unless they lie there already."""
    if len(results) > 1:
        output.copy_(torch.cat([result.detach().to(output) for result in results]))
        return
    result = results[0].detach()
    is_there = (
        type(result) is torch.Tensor
        and (result.data_ptr(), result.dtype) == (output.data_ptr(), output.dtype)
        and (result.shape, result.stride()) == (output.shape, output.stride())
    )
    if not is_there:
        # PyTorch refuses to copy between parts of one storage that overlap.
        output.copy_(result.reshape(-1).clone())
