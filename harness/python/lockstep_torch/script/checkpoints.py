"""Notes what `torch.save` changes, so that the supervisor can put it back after each run.

A real checkpoint would otherwise be lost, and the next run might resume from this one's. Each note
is a folder that holds a link to the changed path, and a copy of the file that was there.
"""

from __future__ import annotations

import os
import shutil
import sys
from typing import Any

import torch

from .patching import Function, replaces
from .record import Record, digest


def note_checkpoints(record: Record) -> None:
    def mark_of(kind: str, path: Any) -> str:
        return record.path(f"{kind}-{digest(os.fsencode(os.path.realpath(path)))}")

    def note(path: Any) -> None:
        folder = mark_of("saved", path)
        try:
            os.mkdir(folder)
        except FileExistsError:
            return  # It was noted before, by this rank or another.
        if os.path.isfile(path):
            shutil.copy2(path, os.path.join(folder, "old"))
        if os.path.isfile(path) or not os.path.exists(path) or is_new_folder(path):
            os.symlink(os.path.realpath(path), os.path.join(folder, "path"))

    def is_new_folder(path: Any) -> bool:
        return os.path.exists(mark_of("made", path))

    @replaces(torch, "save")
    def save(original: Function, obj: object, f: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(f, (str, os.PathLike)):
            # Half a checkpoint would be worse than none, so a folder that was made for it goes too.
            parent = os.path.dirname(os.path.realpath(f))
            note(parent if is_new_folder(parent) else f)
        original(obj, f, *args, **kwargs)

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "os.mkdir" and args[2] == -1 and not os.path.lexists(args[0]):
            open(mark_of("made", args[0]), "w").close()
        # Careful scripts save under another name, and then rename the file.
        if event == "os.rename" and os.path.exists(mark_of("saved", args[0])):
            note(args[1])

    sys.addaudithook(audit)
