"""A ring all-reduce over torch.distributed's sends and receives.

lockstep check py:examples/ring_allreduce.py:ring_allreduce
"""

import torch
import torch.distributed as dist


def ring_allreduce(tensor: torch.Tensor) -> None:
    rank, world = dist.get_rank(), dist.get_world_size()
    # Sends need contiguous memory. For a tensor that has it already, this makes no copy.
    flat = tensor.contiguous()
    chunks = flat.view(-1).tensor_split(world)

    def exchange(sent: torch.Tensor, received: torch.Tensor) -> None:
        # NCCL deadlocks unless a send and its matching receive are started together.
        send = dist.P2POp(dist.isend, sent, (rank + 1) % world)
        receive = dist.P2POp(dist.irecv, received, (rank - 1) % world)
        for work in dist.batch_isend_irecv([send, receive]):
            work.wait()

    # Each chunk goes round the ring and gathers every rank's part, and then goes round again.
    for step in range(world - 1):
        chunk = chunks[(rank - step - 1) % world]
        incoming = torch.empty_like(chunk)
        exchange(chunks[(rank - step) % world], incoming)
        chunk += incoming
    for step in range(world - 1):
        exchange(chunks[(rank + 1 - step) % world], chunks[(rank - step) % world])
    tensor.copy_(flat)
