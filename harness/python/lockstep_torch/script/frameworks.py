"""Tells accelerate, Hugging Face's Trainer and Lightning what machine they have been given."""

from __future__ import annotations

import os
from typing import Any

from .patching import Function, after_import, replaces


def _put_trainer_on_cpu(module: Any) -> None:
    @replaces(module.TrainingArguments, "__post_init__")
    def check(original: Function, arguments: Any) -> None:
        arguments.use_cpu = True
        arguments.tf32 = arguments.ddp_backend = None
        arguments.fp16 = arguments.bf16 = False
        original(arguments)


def _fit_lightning(owner: type, world: int, on_cpu: bool) -> None:
    # Lightning refuses to start unless the devices that the script names add up to the world.
    @replaces(owner, "__init__")
    def create(original: Function, *args: Any, **kwargs: Any) -> None:
        kwargs.update(devices=world, num_nodes=1)
        if on_cpu:
            kwargs["accelerator"] = "cpu"
        original(*args, **kwargs)


def prepare_frameworks(world: int, on_cpu: bool) -> None:
    if on_cpu:
        # Without this, accelerate would let every rank train alone.
        os.environ["ACCELERATE_USE_CPU"] = "true"
        after_import("transformers.training_args", _put_trainer_on_cpu)
    for package in ("lightning.pytorch", "pytorch_lightning"):
        after_import(
            package + ".trainer.trainer",
            lambda module: _fit_lightning(module.Trainer, world, on_cpu),
        )
    for package in ("lightning.fabric", "lightning_fabric"):
        after_import(
            package + ".fabric", lambda module: _fit_lightning(module.Fabric, world, on_cpu)
        )
