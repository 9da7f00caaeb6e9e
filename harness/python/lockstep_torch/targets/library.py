"""The target `torch`: the collectives of torch.distributed itself."""

import torch
import torch.distributed as dist

from .backend import OPS
from .calls import Call

# PyTorch has renamed these two, and warns about the older names.
_all_gather = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor
_reduce_scatter = getattr(dist, "reduce_scatter_single", None) or dist.reduce_scatter_tensor


class Library:
    def __init__(self) -> None:
        self.collectives = ["all_reduce", "reduce_scatter", "all_gather", "broadcast"]
        self.ops = list(OPS)
        self.only_floats = False
        self.takes_group = True

    def run(self, call: Call) -> list[torch.Tensor]:
        if call.collective == "all_gather":
            _all_gather(call.output, call.input, group=call.group)
        elif call.collective == "reduce_scatter":
            _reduce_scatter(call.output, call.input, op=call.op, group=call.group)
        else:
            if not call.in_place:
                call.output.copy_(call.input)
            if call.collective == "all_reduce":
                dist.all_reduce(call.output, op=call.op, group=call.group)
            else:
                root = dist.get_process_group_ranks(call.group)[call.root]
                dist.broadcast(call.output, root, group=call.group)
        return [call.output]
