"""Runs the built program as a user would, each test in a folder of its own."""

import json
import os
import subprocess
import sys
import uuid
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Ended:
    code: int
    out: str
    err: str
    results: dict


def processes_with(mark):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            if mark.encode() in environment.read_bytes():
                found.append(int(environment.parent.name))
        except OSError:
            continue  # It has ended, or belongs to another user.
    return found


@pytest.fixture
def lockstep(tmp_path):
    """Runs `lockstep COMMAND --python THIS --json FILE ...`, and checks that it leaves nothing."""

    def run(command, *arguments, python=sys.executable):
        mark = uuid.uuid4().hex
        results = tmp_path / "results.json"
        results.unlink(missing_ok=True)
        words = [command, "--python", python, "--json", results, *arguments]
        ended = subprocess.run(
            [os.environ["LOCKSTEP_PROGRAM"], *map(str, words)],
            cwd=tmp_path,
            env={**os.environ, "LOCKSTEP_TEST_MARK": mark},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        print(ended.stdout, ended.stderr)
        assert processes_with(mark) == []
        document = json.loads(results.read_text()) if results.exists() else {}
        return Ended(ended.returncode, ended.stdout, ended.stderr, document)

    return run
