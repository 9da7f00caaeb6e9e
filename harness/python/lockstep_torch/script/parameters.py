"""Finds the parameters that a script trains, and reads and writes them however they are sharded."""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.distributed.tensor import DTensor
from torch.distributed.tensor._utils import compute_local_shape_and_global_offset

from .record import bytes_of, digest

SKETCH_LENGTH = 512
_WRAPPERS = ("DistributedDataParallel", "DataParallel", "_FabricModule")

Region = tuple[slice, ...]


def _local(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to_local().detach() if isinstance(tensor, DTensor) else tensor.detach()


def _region(tensor: torch.Tensor) -> Region:
    """The part of the whole tensor that this rank holds."""
    if not isinstance(tensor, DTensor):
        return ()
    shape, offset = compute_local_shape_and_global_offset(
        tensor.shape, tensor.device_mesh, tensor.placements
    )
    return tuple(slice(start, start + length) for start, length in zip(offset, shape))


@functools.lru_cache(maxsize=64)
def _signs(count: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(count)
    return torch.randint(2, (count,), generator=generator, dtype=torch.int8, device="cpu") * 2 - 1


def sketch(tensor: torch.Tensor) -> torch.Tensor:
    """Folds a gradient into at most SKETCH_LENGTH sums, in which each element has a fixed sign.

    Every element counts, lengths and angles are roughly kept, and the sketch of a sum is the sum
    of the sketches. So a model of any size can be judged from a few numbers for each parameter.
    """
    values = _local(tensor).to_dense().cpu()
    if isinstance(tensor, DTensor):
        values, shard = values.new_zeros(tensor.shape), values
        values[_region(tensor)] = shard
    values = values.abs() if values.is_complex() else values
    flat = values.flatten().to(torch.float64, copy=True)
    if len(flat) <= SKETCH_LENGTH:
        return flat
    padded = nn.functional.pad(flat * _signs(len(flat)), (0, -len(flat) % SKETCH_LENGTH))
    return padded.view(-1, SKETCH_LENGTH).sum(0)


def is_fsdp(module: nn.Module) -> bool:
    return any(kind.__name__ == "FSDPModule" for kind in type(module).__mro__)


def parameters_of(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _unwrapped(module: nn.Module) -> nn.Module:
    while type(module).__name__ in _WRAPPERS or isinstance(
        module, nn.parallel.DistributedDataParallel
    ):
        module = next(module.children())
    return module


def _outermost_modules() -> list[nn.Module]:
    """Wrappers and call patterns depend on the world's size, but the whole model does not."""
    modules = [each for each in gc.get_objects() if issubclass(type(each), nn.Module)]
    modules = [module for module in modules if "_modules" in vars(module)]
    children = {id(child) for module in modules for child in module._modules.values()}
    return [module for module in modules if id(module) not in children]


@dataclass
class Parameter:
    name: str
    tensor: torch.Tensor
    in_module: bool


class Model:
    """The modules that are trained, and any other tensor that an optimizer holds."""

    def __init__(
        self, called: Iterable[nn.Module], optimizers: Iterable[torch.optim.Optimizer]
    ) -> None:
        held = [each for optimizer in optimizers for each in parameters_of(optimizer)]
        self.roots = self._find_roots(called, held)
        self.modules = [module for root in self.roots for module in root.modules()]
        self.parameters: list[Parameter] = []
        self.index: dict[int, int] = {}
        """The position of each parameter, by the identity of its tensor."""
        for number, root in enumerate(map(_unwrapped, self.roots)):
            prefix = f"{type(root).__name__}[{number}]" if len(self.roots) > 1 else ""
            for name, tensor in root.named_parameters(prefix):
                self._add(Parameter(name, tensor, True))
        for number, loose in enumerate(held):
            self._add(Parameter(f"the optimizer's tensor {number}", loose, False))
        self.slots = {
            (id(module), name): self.index[id(tensor)]
            for module in self.modules
            for name, tensor in module._parameters.items()
            if id(tensor) in self.index
        }
        """The same by module and attribute, since FSDP swaps the tensors during a forward pass."""

    @staticmethod
    def _find_roots(called: Iterable[nn.Module], held: list[torch.Tensor]) -> list[nn.Module]:
        order = {id(each): position for position, each in enumerate([*called, *held])}
        found = []
        for root in _outermost_modules():
            for module in filter(is_fsdp, root.modules()):
                module.reshard()  # type: ignore[operator]
            tensors = list(root.parameters())
            places = [order[id(each)] for each in (*root.modules(), *tensors) if id(each) in order]
            if places and any(tensor.requires_grad for tensor in tensors):
                found.append((min(places), -len(tensors), root))
        # Two objects may hold the same modules, as a wrapper that is no longer used does.
        roots: list[nn.Module] = []
        for *_, root in sorted(found, key=lambda entry: entry[:2]):
            known = {id(tensor) for other in roots for tensor in other.parameters()}
            if any(id(tensor) not in known for tensor in root.parameters()):
                roots.append(root)
        return roots

    def _add(self, parameter: Parameter) -> None:
        if id(parameter.tensor) not in self.index and not nn.parameter.is_lazy(parameter.tensor):
            self.index[id(parameter.tensor)] = len(self.parameters)
            self.parameters.append(parameter)

    def buffers(self) -> dict[str, torch.Tensor]:
        return {
            name: tensor
            for number, root in enumerate(map(_unwrapped, self.roots))
            for name, tensor in root.named_buffers(f"buffer {number}")
        }

    def _with_parameters(self, buffers: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        return {**{each.name: each.tensor for each in self.parameters}, **buffers}

    def unsupported(self) -> str:
        """Names a way of splitting the model in which the ranks are not replicas or FSDP2's."""
        kinds = {type(module).__name__ for module in self.modules}
        if "FullyShardedDataParallel" in kinds:
            return "the first FSDP, whose flat parameters cannot be read (fully_shard can)"
        if "DeepSpeedEngine" in kinds:
            return "DeepSpeed"
        sharded = any(isinstance(each.tensor, DTensor) for each in self.parameters)
        if sharded and not any(map(is_fsdp, self.modules)):
            return "tensor parallelism"
        pipelining = sys.modules.get("torch.distributed.pipelining.stage")
        if pipelining and any(type(each) is pipelining.PipelineStage for each in gc.get_objects()):
            return "pipeline parallelism"
        return ""

    def table(self) -> list[dict[str, Any]]:
        return [
            {
                "name": each.name,
                "elements": each.tensor.numel(),
                "sketch_length": min(each.tensor.numel(), SKETCH_LENGTH),
                "dtype": str(each.tensor.dtype).removeprefix("torch."),
                "shard": str(_region(each.tensor)) if isinstance(each.tensor, DTensor) else "",
                "in_module": each.in_module,
                "trained": each.tensor.requires_grad,
            }
            for each in self.parameters
        ]

    def digests(self) -> list[str]:
        return [digest(bytes_of(_local(each.tensor))) for each in self.parameters]

    def shards(
        self, buffers: dict[str, torch.Tensor]
    ) -> dict[str, tuple[torch.Size, Region, torch.Tensor]]:
        return {
            name: (tensor.shape, _region(tensor), _local(tensor).cpu())
            for name, tensor in self._with_parameters(buffers).items()
        }

    def load(self, weights: dict[str, torch.Tensor], buffers: dict[str, torch.Tensor]) -> bool:
        """Overwrites the weights of one process, and returns whether any had to change."""
        changed = False
        for name, tensor in self._with_parameters(buffers).items():
            wanted = weights.get(name)
            if wanted is None or wanted.shape != tensor.shape:
                continue
            if bytes_of(_local(tensor)) != bytes_of(wanted):
                _local(tensor).data.copy_(wanted)
                changed = True
        if changed:
            for module in filter(is_fsdp, self.modules):
                module.reshard()  # type: ignore[operator]
        return changed


def join_shards(
    ranks: list[dict[str, tuple[torch.Size, Region, torch.Tensor]]],
) -> dict[str, torch.Tensor]:
    whole: dict[str, torch.Tensor] = {}
    # Where the ranks hold the same part, rank 0 is written last.
    for shards in reversed(ranks):
        for name, (shape, region, values) in shards.items():
            whole.setdefault(name, values.new_zeros(shape))[region] = values
    return whole
