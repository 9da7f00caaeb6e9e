"""Follows a training loop through its forward passes, backward passes, clipping and updates.

A step begins with the first backward pass after an update. Its weights are read then, since a
script may share out an update, or try the model, at any time before that.
"""

from __future__ import annotations

import functools
import math
import weakref
from typing import Any, Protocol

import torch
from torch import nn
from torch.distributed.tensor import DTensor
from torch.optim.optimizer import (
    Optimizer,
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from . import stack
from .inputs import Forward, LossWatcher, Swap, describe_forward, tensors_in
from .noise import random_state, turn_off_tf32
from .parameters import Model, is_fsdp, parameters_of, sketch
from .patching import Function, keep_mode, replaces
from .record import Record


class Role(Protocol):
    """What differs between a rank, which is only watched, and the one process, which is steered."""

    gradient_scale: float

    def before_forward(self, model: Model, step: int) -> None: ...
    def swap(self, step: int, micro_batch: int) -> Swap | None: ...
    def note_evaluation(self) -> None: ...
    def begin_step(self, model: Model, step: int) -> None: ...
    def end_backward(self, step: int, forwards: list[Forward]) -> dict[str, Any]: ...


def _unwatched() -> Any:
    """Keeps our own work on tensors from being taken for the script's."""
    return torch._C.DisableTorchFunction()


class StepWatcher:
    def __init__(self, record: Record, role: Role) -> None:
        self.record = record
        self.role = role
        self.loss = LossWatcher()
        self.optimizers: list[weakref.ref[Optimizer]] = []
        self.called: dict[int, nn.Module] = {}
        self.model: Model | None = None
        self.step = -1
        self.weights: list[str] = []
        self.backward_passes = 0
        self.updated_by: set[int] = set()
        self.forwards: list[Forward] = []
        self.through_ddp = self.synchronised = False
        self.local: dict[int, torch.Tensor] = {}
        self.hooked: dict[int, weakref.ref[torch.Tensor]] = {}
        self.has_read_gradient = False
        self.random_state = 0
        self.is_in_backward = False
        self.open_updates = 0

    def install(self) -> None:
        replaces(nn.Module, "_call_impl")(self._call_module)
        replaces(torch.autograd, "backward")(self._backward)
        replaces(Optimizer, "__init__")(self._create_optimizer)
        register_optimizer_step_pre_hook(self._before_update)
        register_optimizer_step_post_hook(self._after_update)
        for owner in (nn.utils, nn.utils.clip_grad):
            for name in ("clip_grad_norm_", "clip_grad_value_", "clip_grads_with_norm_"):
                replaces(owner, name)(self._clip)
        keep_mode(self.loss)

    def collective_context(self, tensors: list[torch.Tensor]) -> dict[str, Any]:
        context: dict[str, Any] = {"in_backward": self.is_in_backward}
        if self.model is None or self.is_in_backward or len(tensors) != 1:
            return context
        with _unwatched():
            place = _address(tensors[0])
            for each in self.model.parameters:
                if each.tensor.is_leaf and place and _address(each.tensor.grad) == place:
                    return {**context, "gradient_of": each.name}
        return context

    def finish(self) -> None:
        if self.model is not None and self.step >= 0:
            with _unwatched():
                for module in filter(is_fsdp, self.model.modules):
                    module.reshard()  # type: ignore[operator]
                self.record.add("final", weights=self.model.digests())

    def _find_model(self) -> Model:
        if self.model is None:
            alive = filter(None, (optimizer() for optimizer in self.optimizers))
            self.model = Model(self.called.values(), alive)
            for module in filter(is_fsdp, self.model.modules):
                # This runs before FSDP's own hook puts the shards back.
                module.register_forward_hook(self._hook_unsharded, prepend=True)
        return self.model

    def _look_again(self) -> None:
        """Until training begins, the script may still wrap the model or add to it."""
        if self.step < 0:
            self.model = None

    def _create_optimizer(
        self, original: Function, optimizer: Optimizer, *args: Any, **kwargs: Any
    ) -> None:
        original(optimizer, *args, **kwargs)
        self.optimizers.append(weakref.ref(optimizer))
        self._look_again()

    def _call_module(self, original: Function, module: nn.Module, /, *args: Any, **kw: Any) -> Any:
        self.record.is_active = True
        if isinstance(module, nn.parallel.DistributedDataParallel) and torch.is_grad_enabled():
            self.through_ddp = True
            self.synchronised = module.require_backward_grad_sync
        if self.loss.is_in_model or self.is_in_backward:
            return original(module, *args, **kw)
        forward = None
        with _unwatched():
            if not any(tensor.requires_grad for tensor in module.parameters()):
                is_trained = False
            elif is_trained := torch.is_grad_enabled():
                forward, (args, kw) = self._begin_forward(module, (args, kw))
            else:
                self.role.note_evaluation()
        if not is_trained and torch.is_grad_enabled():
            return original(module, *args, **kw)  # It may be the loss.
        self.loss.is_in_model = True
        try:
            output = original(module, *args, **kw)
        finally:
            self.loss.is_in_model = False
        if forward is not None:
            with _unwatched():
                self._note_if_used(forward, output)
        return output

    def _begin_forward(self, module: nn.Module, arguments: Any) -> tuple[Forward | None, Any]:
        turn_off_tf32()
        if id(module) not in self.called and self.step < 0:
            self.called[id(module)] = module
            if self.model is not None and module not in self.model.modules:
                self._look_again()
        begins_step = self.step < 0 or bool(self.updated_by)
        if begins_step:
            self.role.before_forward(self._find_model(), self.step + 1)
        forward = describe_forward(arguments)
        if forward is None:
            return None, arguments
        micro_batch = 0 if begins_step else self.backward_passes
        self.loss.swap = self.role.swap(self.step + begins_step, micro_batch)
        if self.loss.swap is not None:
            arguments = self.loss.swap.arguments(arguments)
            forward = describe_forward(arguments) or forward
        self.forwards = [*self.forwards[-63:], forward]
        self.loss.forward = forward
        self.random_state = random_state()
        return forward, arguments

    @staticmethod
    def _note_if_used(forward: Forward, output: object) -> None:
        outputs = [tensor for tensor in tensors_in(output) if tensor.requires_grad]
        # Nothing can be seen of an output of the script's own class.
        forward.is_used = not outputs
        for tensor in outputs:
            tensor.register_hook(lambda _: setattr(forward, "is_used", True))

    def _hook_unsharded(self, root: nn.Module, *_: object) -> None:
        slots = self._find_model().slots
        with _unwatched():
            for module in root.modules():
                for name, tensor in module._parameters.items():
                    if tensor is not None and (id(module), name) in slots:
                        self._hook(tensor, slots[id(module), name])

    def _hook(self, tensor: torch.Tensor, index: int) -> None:
        known = self.hooked.get(id(tensor))
        if (known is None or known() is not tensor) and _takes_gradient(tensor):
            self.hooked[id(tensor)] = weakref.ref(tensor)
            tensor.register_hook(functools.partial(self._add_local_gradient, index))

    def _add_local_gradient(self, index: int, gradient: torch.Tensor | None) -> None:
        """Sees what this rank's own data contributes, before it is accumulated or reduced."""
        self.record.is_active = True
        if self.is_in_backward and gradient is not None:
            with _unwatched():
                self.local[index] = sketch(gradient) + self.local.get(index, 0)

    def _begin_step(self, model: Model, weights: list[str]) -> None:
        if self.step < 0:
            self.record.add(
                "model",
                parameters=model.table(),
                unsupported=model.unsupported(),
                has_ddp=any(
                    isinstance(each, nn.parallel.DistributedDataParallel) for each in model.modules
                ),
            )
        self.step += 1
        self.weights = weights
        self.backward_passes = 0
        self.updated_by.clear()
        self.record.add("step", weights=weights)
        self.role.begin_step(model, self.step)

    def _backward(self, original: Function, *args: Any, **kwargs: Any) -> None:
        if self.is_in_backward or self.loss.is_in_model:
            original(*args, **kwargs)
            return
        self.loss.forward = None
        with _unwatched():
            model = self._find_model()
            weights = model.digests()
            # A script with no optimizer shows its updates only by changing the weights.
            if (
                self.step < 0
                or self.updated_by
                or (not self.optimizers and weights != self.weights)
            ):
                self._begin_step(model, weights)
            for index, parameter in enumerate(model.parameters):
                self._hook(parameter.tensor, index)
            self.record.add(
                "backward",
                at=stack.users_lines(),
                moved_weights=weights != self.weights,
                through_ddp=self.through_ddp,
                synchronised=self.synchronised,
                random=bool(self.forwards) and random_state() != self.random_state,
            )
        self.is_in_backward = True
        try:
            original(*args, **kwargs)
        finally:
            self.is_in_backward = False
        with _unwatched():
            self._end_backward(model)

    def _end_backward(self, model: Model) -> None:
        used = [forward for forward in self.forwards if forward.is_used]
        self.record.add(
            "local gradient",
            gradient=[self.record.store(self.local.get(i)) for i in range(len(model.parameters))],
            forwards=len(used),
            rows=sum(forward.rows for forward in used),
            elements=sum(forward.elements for forward in used),
            tokens=sum(forward.tokens for forward in used),
            targets=sum(forward.targets for forward in used),
            row_digests=[row for forward in used for row in forward.row_digests],
            factor=used[-1].factor if used and math.isfinite(used[-1].factor) else 0,
            is_mean=bool(used) and all(each.averaged and not each.summed for each in used),
            normalised_by_hand=any(forward.normalised_by_hand for forward in used),
            **self.role.end_backward(self.step, used),
        )
        self.forwards = [forward for forward in self.forwards if not forward.is_used]
        self.local = {}
        self.backward_passes += 1
        self.through_ddp = self.synchronised = self.has_read_gradient = False
        self.random_state = random_state()

    def _gradient(self, chosen: set[int] | None = None) -> list[int | None]:
        parameters = self._find_model().parameters
        gradients = [each.tensor.grad if each.tensor.is_leaf else None for each in parameters]
        if not self.has_read_gradient and self.role.gradient_scale != 1:
            for gradient in gradients:
                if gradient is not None:
                    gradient.mul_(self.role.gradient_scale)
        self.has_read_gradient = True
        return [
            self.record.store(sketch(gradient))
            if gradient is not None and (chosen is None or index in chosen)
            else None
            for index, gradient in enumerate(gradients)
        ]

    def _clip(self, original: Function, *args: Any, **kwargs: Any) -> Any:
        # Later calls clip other groups of parameters, or are made by the first call.
        if self.step >= 0 and not self.has_read_gradient:
            with _unwatched():
                self.record.add("clip", at=stack.users_lines(), gradient=self._gradient())
        return original(*args, **kwargs)

    def _before_update(self, optimizer: Optimizer, args: Any, kwargs: Any) -> Any:
        self.open_updates += 1
        if self.open_updates > 1:
            return None  # ZeroRedundancyOptimizer calls an inner optimizer for its own share.
        closure = args[1] if len(args) > 1 else kwargs.get("closure")
        if not callable(closure):
            self._record_update(optimizer)
            return None

        # Lightning runs the forward pass, the backward pass and the clipping in the closure.
        def watched_closure() -> Any:
            loss = closure()
            self._record_update(optimizer)
            return loss

        return args[:1], {**kwargs, "closure": watched_closure}

    def _record_update(self, optimizer: Optimizer) -> None:
        with _unwatched():
            model = self._find_model()
            # A rank that has no data for a step updates without a backward pass.
            if self.step < 0 or id(optimizer) in self.updated_by:
                self._begin_step(model, model.digests())
            held = {model.index.get(id(each), -1) for each in parameters_of(optimizer)}
            self.record.add(
                "update",
                at=stack.users_lines(),
                gradient=self._gradient(held),
                held=sorted(held - {-1}),
                learning_rates=[_rate(group) for group in optimizer.param_groups],
                random=self.backward_passes > 0 and random_state() != self.random_state,
            )
        self.updated_by.add(id(optimizer))

    def _after_update(self, optimizer: Optimizer, args: Any, kwargs: Any) -> None:
        self.open_updates -= 1
        if self.open_updates == 0 and self.model is not None and self.step >= 0:
            with _unwatched():
                self.record.add("updated", weights=self.model.digests())
                # A model that is made of functions has no forward pass that could be seen.
                self.role.before_forward(self.model, self.step + 1)


def _takes_gradient(tensor: torch.Tensor) -> bool:
    return tensor.requires_grad and not isinstance(tensor, DTensor)


def _address(tensor: torch.Tensor | None) -> int:
    plain = tensor is not None and not tensor.is_sparse and not isinstance(tensor, DTensor)
    return tensor.data_ptr() if tensor is not None and plain else 0


def _rate(group: dict[str, Any]) -> str:
    rate = group.get("lr")
    return "none" if rate is None else repr(float(rate))
