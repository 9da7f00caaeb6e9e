"""Turns off what would make N ranks differ from one process although the script is right."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional
from torch.nn.modules.batchnorm import _BatchNorm

from .patching import Function, fix_argument, replaces
from .record import bytes_of


def seed_generators(seed: int) -> None:
    """Stands in for the seeds that a fresh process draws, so that a run can be repeated."""
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % 2**32)


@contextlib.contextmanager
def borrowed_generators() -> Iterator[None]:
    """Gives the generators a fixed seed, and afterwards puts them back as they were."""
    numpy = sys.modules.get("numpy")
    states = torch.get_rng_state(), random.getstate(), numpy.random.get_state() if numpy else None
    seed_generators(0)
    try:
        yield
    finally:
        torch.set_rng_state(states[0])
        random.setstate(states[1])
        if numpy:
            numpy.random.set_state(states[2])


def random_state() -> int:
    """Changes whenever a number is drawn from one of the global generators."""
    states = [bytes_of(torch.get_rng_state()), random.getstate()]
    if torch.cuda.is_initialized():
        states.append(bytes_of(torch.cuda.get_rng_state()))
    if "numpy" in sys.modules:
        _, keys, position, *_ = sys.modules["numpy"].random.get_state()
        states += [keys.tobytes(), position]
    return hash(tuple(states))


def _turn_off_dropout() -> None:
    kinds = ("dropout", "dropout1d", "dropout2d", "dropout3d")
    for name in (*kinds, "alpha_dropout", "feature_alpha_dropout"):
        fix_argument(functional, name, 2, "training", False)
    fix_argument(torch, "dropout", 2, "train", False)
    fix_argument(functional, "scaled_dot_product_attention", 4, "dropout_p", 0.0)

    # Stochastic depth is dropout of whole rows, which each library writes for itself.
    @replaces(torch.nn.Module, "_call_impl")
    def call(original: Function, module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        if type(module).__name__.endswith(("DropPath", "StochasticDepth")):
            module.training = False
        return original(module, *args, **kwargs)

    @replaces(torch.nn.RNNBase, "__init__")
    def recurrent(original: Function, module: torch.nn.RNNBase, *args: Any, **kwargs: Any) -> None:
        original(module, *args, **kwargs)
        module.dropout = 0.0


def _fix_batch_statistics() -> None:
    @replaces(functional, "batch_norm")
    def normalise(
        original: Function,
        input: torch.Tensor,
        running_mean: torch.Tensor | None,
        running_var: torch.Tensor | None,
        weight: torch.Tensor | None = None,
        bias: torch.Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> Any:
        if running_mean is None:
            running_mean = input.new_zeros(input.shape[1])
            running_var = input.new_ones(input.shape[1])
        return original(input, running_mean, running_var, weight, bias, False, momentum, eps)

    # With fixed statistics there is nothing to synchronise, so this kind needs no GPU either.
    @replaces(torch.nn.SyncBatchNorm, "forward")
    def unsynchronised(_: Function, module: _BatchNorm, input: torch.Tensor) -> torch.Tensor:
        return _BatchNorm.forward(module, input)

    @replaces(torch.nn.parallel.DistributedDataParallel, "_passing_sync_batchnorm_handle")
    def accept(*_: Any) -> None:
        return None


def _keep_full_precision() -> None:
    fix_argument(torch.autocast, "__init__", 3, "enabled", False)
    fix_argument(torch.amp.grad_scaler.GradScaler, "__init__", 6, "enabled", False)
    torch.backends.cudnn.allow_tf32 = False


def turn_off_tf32() -> None:
    """Scripts turn it on as they start, so this is called before each forward pass."""
    if torch.cuda.is_initialized():
        torch.backends.cuda.matmul.allow_tf32 = False
        torch.backends.cudnn.allow_tf32 = False


def _run_eagerly() -> None:
    def unchanged(_: Function, model: object = None, *args: Any, **kwargs: Any) -> object:
        # Without a model, it is being called as a decorator with options.
        return model if model is not None else lambda decorated: decorated

    replaces(torch, "compile")(unchanged)
    replaces(torch.jit, "script")(unchanged)
    replaces(torch.nn.Module, "compile")(lambda *args, **kwargs: None)


def turn_off_noise() -> None:
    _turn_off_dropout()
    _fix_batch_statistics()
    _keep_full_precision()
    _run_eagerly()
