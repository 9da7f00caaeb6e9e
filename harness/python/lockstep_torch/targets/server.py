"""server ADDRESS FOLDER: imports PyTorch once, and forks a rank for each worker that connects.

This process must never start a thread or touch a GPU, because a fork would not survive that.
"""

import contextlib
import gc
import os
import select
import signal
import socket
import struct
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from . import link, preload

POLL_MILLISECONDS = 20


def main() -> None:
    address, folder = sys.argv[1:]
    del sys.argv[1:]
    # As under torchrun, each rank computes on one thread.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    try:
        import torch.distributed
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
    if not hasattr(torch.Tensor, "untyped_storage"):
        sys.exit(f"PyTorch {torch.__version__} is too old; the targets need 2.0 or later")
    if not torch.distributed.is_available():
        sys.exit(f"PyTorch {torch.__version__} was built without torch.distributed")

    Server(address, Path(folder)).serve()


class Server:
    def __init__(self, address: str, folder: Path) -> None:
        from . import rank

        self._run_rank = rank.run
        self._folder = folder
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind("\0" + address.removeprefix("@"))
        self._listener.listen(socket.SOMAXCONN)
        self._ranks: dict[int, socket.socket] = {}  # Each one's connection, by process id.
        self._events = select.poll()
        self._events.register(self._listener, select.POLLIN)

    def serve(self) -> NoReturn:
        (self._folder / "ready").touch()
        while True:
            ready = {descriptor for descriptor, _ in self._events.poll(POLL_MILLISECONDS)}
            for pid, connection in list(self._ranks.items()):
                if connection.fileno() in ready:
                    self._forget(pid)
            self._report_deaths()
            if self._listener.fileno() in ready:
                self._fork_rank(self._listener.accept()[0])

    def _fork_rank(self, connection: socket.socket) -> None:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        if struct.unpack("iII", credentials)[1] != os.geteuid():
            connection.close()
            return
        preload.import_noted_modules(self._folder)
        # A collection in the rank would otherwise copy every page that holds one of our objects.
        gc.freeze()
        pid = os.fork()
        if pid != 0:
            with contextlib.suppress(OSError):
                os.setpgid(pid, pid)
            self._ranks[pid] = connection
            self._events.register(connection, select.POLLRDHUP)
            return
        try:
            for other in [self._listener, *self._ranks.values()]:
                other.close()
            self._run_rank(connection, self._folder)
        except BaseException:
            # The rank reports what the target raises, so this is no fault of the target's.
            text = "Lockstep's own Python code has failed:\n" + traceback.format_exc()
            link.send(connection, kind="unusable", text=link.plain(text))
        finally:
            os._exit(1)

    def _forget(self, pid: int) -> None:
        """Kills the rank and the processes that it has started."""
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        connection = self._ranks.pop(pid)
        self._events.unregister(connection)
        connection.close()

    def _report_deaths(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if pid == 0:
                return
            if pid not in self._ranks:
                continue
            code = os.waitstatus_to_exitcode(status)
            with contextlib.suppress(OSError):
                if code >= 0:
                    text = f"ended with status {code}"
                    link.send(self._ranks[pid], kind="exit", text=text, error_kind=f"exit({code})")
                else:
                    text = f"was the first to die: it was killed by signal {-code}"
                    link.send(self._ranks[pid], kind="died", text=text)
            self._forget(pid)
