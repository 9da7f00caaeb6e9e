#!/usr/bin/env bash
# run.sh LOCKSTEP [PYTEST_ARGUMENTS...]: runs the tests that need PyTorch, under $LOCKSTEP_PYTHON.
set -euo pipefail
if [[ -z ${LOCKSTEP_PYTHON:-} ]]; then
  echo "SKIPPED: set LOCKSTEP_PYTHON to a Python with PyTorch and pytest, or run scripts/test-pytorch"
  exit 77
fi
LOCKSTEP_PROGRAM=$(realpath "$1")
export LOCKSTEP_PROGRAM
cd "$(dirname "${BASH_SOURCE[0]}")/.."
exec "$LOCKSTEP_PYTHON" -m pytest --quiet "${@:2}"
