"""Finds the user's own lines in a stack, and puts an exception into words."""

import os
import re
import sysconfig
import traceback
from collections.abc import Sequence
from typing import Optional

import torch

from .link import Message, plain

_OURS = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
_TORCH = os.path.dirname(torch.__file__) + os.sep
_STANDARD = sysconfig.get_path("stdlib") + os.sep
_MAX_FRAMES = 8
_MAX_MESSAGE_LINES = 8

# A future turns an exception of its callback into a RuntimeError with this text.
_FROM_CALLBACK = re.compile(
    r"(?:(?:RuntimeError: )?Got the following error when running the callback: )+"
    r"(\w+): (.*?)\n\nAt:\n(.*?)(?:\n\n|$)",
    re.DOTALL,
)
# PyTorch says in these ways that it lacks a type, an operator or a collective.
_LACKING = re.compile(
    r"\" not implemented for '\w+'|^Invalid scalar type|^Cannot use ReduceOp\.\w+ with"
    r"|^(Backend \w+|ProcessGroup\w+) does not support|not supported for NCCL process group"
)


def _is_ours(file: str) -> bool:
    return file.startswith((_OURS + "lockstep_torch", _OURS + "start.py", "<frozen"))


def _is_library(file: str) -> bool:
    is_standard = file.startswith(_STANDARD) and "-packages" not in file[len(_STANDARD) :]
    return is_standard or file.startswith(_TORCH)


def _short(file: str) -> str:
    return file.removeprefix(os.getcwd() + os.sep)


def users_frame(stack: Sequence[traceback.FrameSummary]) -> Optional[traceback.FrameSummary]:
    """Returns the innermost frame that is neither ours, PyTorch's nor the standard library's."""
    own = [f for f in stack if not _is_ours(f.filename) and not _is_library(f.filename)]
    return own[-1] if own else None


def describe(frame: traceback.FrameSummary) -> str:
    """Returns text such as "ring.py:12 `dist.recv(chunk, left)`"."""
    line = f" `{frame.line[:100]}`" if frame.line else ""
    return plain(f"{_short(frame.filename)}:{frame.lineno}{line}")


class Raised:
    """An exception of the target's, as it was before any future wrapped it."""

    def __init__(self, error: BaseException) -> None:
        self.type = type(error).__name__
        self.message = str(error)
        self.stack = list(traceback.extract_tb(error.__traceback__))
        self._is_not_implemented = isinstance(error, NotImplementedError)
        wrapped = _FROM_CALLBACK.match(self.message)
        if wrapped:
            self.type, self.message, places = wrapped.groups()
            self._is_not_implemented = self.type == "NotImplementedError"
            found = re.findall(r"^ +(.+)\((\d+)\): (.+)$", places, re.MULTILINE)
            self.stack = [traceback.FrameSummary(f, int(n), name) for f, n, name in found[::-1]]
        if isinstance(error, SyntaxError) and error.filename:
            self.message = error.msg
            self.stack.append(traceback.FrameSummary(error.filename, error.lineno, "<module>"))
        self.stack = [frame for frame in self.stack if not _is_ours(frame.filename)]

    def means_unsupported(self) -> bool:
        return self._is_not_implemented or bool(_LACKING.search(self.message))

    def is_lack_of_memory(self) -> bool:
        return self.type.endswith("MemoryError") or "can't allocate memory" in self.message

    def follows_a_death(self) -> bool:
        """Whether Gloo raised it because another rank's process had ended."""
        return bool(re.search("Connection (closed|reset) by peer|Broken pipe", self.message))

    def report(self) -> Message:
        """Returns the `text`, `error_kind` and `notes` of a stop."""
        first, *rest = [line[:300] for line in self.message.splitlines() if line.strip()] or [""]
        frame = users_frame(self.stack) or (self.stack[-1] if self.stack else None)
        where = f" at {_short(frame.filename)}:{frame.lineno}" if frame else ""
        notes = rest[:_MAX_MESSAGE_LINES]
        if self.stack:
            notes.append("Traceback (most recent call last):")
        for index, shown in enumerate(self.stack):
            if index > 0 and shown == self.stack[index - 1]:
                continue  # It is a recursion.
            if index >= len(self.stack) - _MAX_FRAMES or index == 0 or shown is frame:
                notes.append(
                    f'  File "{_short(shown.filename)}", line {shown.lineno}, in {shown.name}'
                )
                notes.extend([f"    {shown.line}"] if shown.line else [])
        return {
            "text": f"raised {self.type}{where}" + (f": {first}" if first else ""),
            "error_kind": plain(self.type + (f" in {frame.name}" if frame else "")),
            "notes": [plain(note) for note in notes],
        }
