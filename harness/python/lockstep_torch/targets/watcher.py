"""A thread that tells the worker where a slow or crashed rank is, and whether it is asleep."""

import socket
import sys
import threading
import time
import traceback
from pathlib import Path

from . import frames, link

# Answering takes a little processor time itself.
_BUSY_SHARE = 0.02


class Watcher:
    def __init__(self, connection: socket.socket) -> None:
        self.doing = "the start of the process group"  # Shown if no line of the user's is running.
        self._connection = connection
        self._main = threading.get_ident()
        threading.Thread(target=self._answer, daemon=True).start()

    def _answer(self) -> None:
        looked_at, used = time.monotonic(), 0.0
        while self._connection.recv(1):
            now, used_now = time.monotonic(), time.process_time() - time.thread_time()
            is_busy = used_now - used > _BUSY_SHARE * (now - looked_at) or _has_children()
            looked_at, used = now, used_now
            link.send(self._connection, at=self._position(), asleep=not is_busy)

    def _position(self) -> str:
        """A future's callback runs on a thread of Gloo's, so the other threads are searched too."""
        running = sys._current_frames()
        for thread in sorted(running, key=lambda other: other != self._main):
            frame = frames.users_frame(traceback.extract_stack(running[thread]))
            if frame is not None:
                return frames.describe(frame)
        return self.doing


def _has_children() -> bool:
    """A rank that waits for a child, such as a compiler, is not asleep."""
    try:
        return any(path.read_text() for path in Path("/proc/self/task").glob("*/children"))
    except OSError:
        return True
