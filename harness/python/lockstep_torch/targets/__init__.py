"""Runs the targets `torch`, `py:` and `hook:` for the workers in harness/worker/python."""
