"""A module that the other files import as their sibling."""

import torch
import torch.distributed as dist


def ring(chunks):
    rank, world = dist.get_rank(), dist.get_world_size()

    def exchange(sent, received):
        work = dist.isend(sent, (rank + 1) % world)
        dist.recv(received, (rank - 1) % world)
        work.wait()

    for step in range(world - 1):
        chunk = chunks[(rank - step - 1) % world]
        incoming = torch.empty_like(chunk)
        exchange(chunks[(rank - step) % world], incoming)
        chunk += incoming
    for step in range(world - 1):
        exchange(chunks[(rank + 1 - step) % world], chunks[(rank - step) % world])
