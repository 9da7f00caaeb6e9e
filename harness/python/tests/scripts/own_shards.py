"""Has no DistributedSampler. Its loss is a sum over a constant, which is its batch's size."""

import sys

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, IterableDataset

dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
torch.manual_seed(0)
rows = torch.randn({"stream": 48, "uneven": 41, "long-unsharded": 100_000}[sys.argv[1]], 9)


class Stream(IterableDataset):
    def __iter__(self):
        return iter(rows[rank::world])


if sys.argv[1] == "long-unsharded":
    loader = DataLoader(rows, 4, shuffle=True, generator=torch.Generator().manual_seed(rank))
else:
    loader = DataLoader(Stream() if sys.argv[1] == "stream" else rows[rank::world], 4)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(2):
    for batch in loader:
        optimizer.zero_grad()
        (((model(batch[:, :8]) - batch[:, 8:]) ** 2).sum() / 4).backward()
        optimizer.step()
