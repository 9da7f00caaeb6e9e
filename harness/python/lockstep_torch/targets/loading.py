"""Imports the user's file, and finds the target in it."""

import difflib
import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Callable


class Misuse(Exception):
    """The user has named something that cannot be a target. The message gives the mend."""


def load(file: str, name: str) -> Callable[..., Any]:
    """The name may have dots, as in `reducer.all_reduce`."""
    found: Any = _import_file(Path(file).absolute())
    for part in name.split("."):
        if not hasattr(found, part):
            raise Misuse(f"{file} has no '{name}'{_suggest(part, found)}")
        found = getattr(found, part)
    if inspect.isclass(found):
        raise Misuse(f"{file}: '{name}' is a class; make an instance in the file, and name that")
    if not callable(found) or inspect.iscoroutinefunction(found):
        what = "a coroutine" if callable(found) else f"of type {type(found).__name__}"
        raise Misuse(f"{file}: '{name}' is {what}; name a plain function")
    function: Callable[..., Any] = found
    return function


def _suggest(name: str, owner: Any) -> str:
    names = [n for n in dir(owner) if not n.startswith("_") and callable(getattr(owner, n, None))]
    meant = difflib.get_close_matches(name, names, n=1)
    if meant:
        return f"; did you mean '{meant[0]}'?"
    return f"; choose from {', '.join(names[:20])}" if names else "; it defines no function"


def _import_file(path: Path) -> ModuleType:
    """A file in a package is imported as part of it, so that its relative imports work."""
    sys.dont_write_bytecode = True
    sys.argv[:] = [str(path)]
    root = path.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    sys.path.extend(folder for folder in [str(path.parent), os.getcwd()] if folder not in sys.path)

    parts = path.relative_to(root).with_suffix("").parts
    if root != path.parent and _is_found_in(parts[0], root) and "." not in path.stem:
        return importlib.import_module(".".join(part for part in parts if part != "__init__"))
    # The file must not take the place of a module that is in use, such as `random`.
    name = path.stem if path.stem not in sys.modules else "lockstep_target"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _is_found_in(package: str, root: Path) -> bool:
    """Whether importing the package gives the one in `root`, and not another of that name."""
    spec = importlib.util.find_spec(package)
    return bool(spec and spec.origin and Path(spec.origin).parent.samefile(root / package))
