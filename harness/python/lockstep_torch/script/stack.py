"""Finds the lines of the user's own code in a stack."""

from __future__ import annotations

import functools
import linecache
import os
import sys
import sysconfig
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

import torch

_OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_TORCH = os.path.dirname(torch.__file__) + os.sep
_LIBRARIES = (_OURS, _TORCH, sysconfig.get_path("stdlib") + os.sep, "<frozen")

Line = dict[str, Any]


def is_ours(file: str) -> bool:
    return file.startswith((_OURS + "lockstep_torch", _OURS + "start.py"))


@functools.cache
def is_users(file: str) -> bool:
    if file == sys.argv[0]:
        return True
    installed = "site-packages" in file or "dist-packages" in file
    return not installed and not file.startswith(_LIBRARIES)


def frames() -> Iterator[FrameType]:
    """The main thread's frames from the innermost on, without ours.

    Hooks may run on PyTorch's own threads, while the main thread waits at the line that matters.
    """
    frame: FrameType | None = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame is not None:
        if not is_ours(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def line_of(frame: FrameType) -> Line:
    file = frame.f_code.co_filename
    text = linecache.getline(file, frame.f_lineno or 0).strip()
    return {"file": file, "line": frame.f_lineno or 0, "text": text[:200]}


def users_lines() -> list[Line]:
    return [line_of(frame) for frame in frames() if is_users(frame.f_code.co_filename)]


def names_of(values: list[Any]) -> list[str]:
    """The variables of the user's code that hold one of the values."""
    wanted = set(map(id, values))
    own = (frame for frame in frames() if is_users(frame.f_code.co_filename))
    return sorted(
        {
            name
            for frame in own
            for name, value in list(frame.f_locals.items())
            if id(value) in wanted
        }
    )


def whole_stack() -> list[Line]:
    """The user's lines, after the one line of a library at which the thread stands."""
    innermost = next(frames(), None)
    if innermost is None or is_users(innermost.f_code.co_filename):
        return users_lines()
    return [line_of(innermost), *users_lines()]


def called_by_user(*through: str) -> bool:
    """Whether the user's code made this call, directly or through these files of PyTorch."""
    between = tuple(_TORCH + name for name in ("_ops.py", "overrides.py", *through))
    for frame in frames():
        if not frame.f_code.co_filename.startswith(between):
            return is_users(frame.f_code.co_filename)
    return False
