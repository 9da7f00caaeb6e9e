"""Lets the server import the parts of PyTorch that the first rank needed, such as its compiler.

Later ranks then inherit them. Other modules are left to each rank, because importing them may start
threads or need the process group.
"""

import contextlib
import importlib
import sys
from pathlib import Path


def note_modules(folder: Path) -> None:
    names = [name for name in list(sys.modules) if name.startswith("torch.")]
    (folder / "modules").write_text("\n".join(names))


def import_noted_modules(folder: Path) -> None:
    notes = folder / "modules"
    if not notes.exists():
        return
    for name in notes.read_text().split():
        # A rank that needs the module meets the same error, and reports it.
        with contextlib.suppress(Exception):
            if name not in sys.modules:
                importlib.import_module(name)
    notes.unlink()
