"""Makes its batches itself: by slicing one that all ranks share, or from a seed for each rank."""

import sys

import torch
import torch.distributed as dist
from torch import nn

words = sys.argv[1:]
dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
model = nn.parallel.DistributedDataParallel(
    nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 1))
)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
generator = torch.Generator().manual_seed(rank if "seed-by-rank" in words else 0)

for _ in range(4):
    inputs, targets = torch.randn(7, 6, generator=generator).split([5, 1], dim=1)
    if "slices" in words:
        inputs, targets = inputs[rank::world], targets[rank::world]
    squares = (model(inputs) - targets) ** 2
    if "weighs" in words:
        loss = squares.sum() * world / 7
    elif "counts-rows" in words:
        loss = squares.sum() / len(inputs)
    else:
        loss = squares.mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
