"""Runs `main()` of the module of `lockstep_torch` that the first argument names.

Starting from a file needs no PYTHONPATH, so the user's own child processes see nothing of ours.
"""

import importlib
import sys

if __name__ == "__main__":
    importlib.import_module("lockstep_torch." + sys.argv.pop(1)).main()
