"""Replaces functions of PyTorch and of the frameworks above it."""

from __future__ import annotations

import functools
import importlib.machinery
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any, Callable

Function = Callable[..., Any]


def replaces(owner: object, name: str) -> Callable[[Function], None]:
    """Puts the decorated function in place of `owner.name`, and passes it the original first.

    A name that this version of the library does not have is left out.
    """

    def install(replacement: Function) -> None:
        original = getattr(owner, name, None)
        if original is None:
            return

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, wrapper)

    return install


def fix_argument(owner: object, name: str, position: int, keyword: str, value: object) -> None:
    """Makes `owner.name` get `value` for one argument, whether it is passed or not."""

    @replaces(owner, name)
    def call(original: Function, *args: Any, **kwargs: Any) -> Any:
        if len(args) > position:
            return original(*args[:position], value, *args[position + 1 :], **kwargs)
        return original(*args, **{**kwargs, keyword: value})


def keep_mode(mode: Any) -> None:
    """Turns a TorchFunctionMode on for the rest of the process."""
    mode.__enter__()


class _ImportWatcher:
    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self.name = name
        self.action = action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == self.name else None
        if spec is None:
            return None

        @replaces(spec.loader, "exec_module")
        def execute(original: Function, module: ModuleType) -> None:
            original(module)
            self.action(module)

        return spec


def after_import(name: str, action: Callable[[Any], None]) -> None:
    """Calls `action` on the module if the script imports it. Importing it here would be slow."""
    sys.meta_path.insert(0, _ImportWatcher(name, action))
