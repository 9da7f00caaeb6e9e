"""Trains a next-token model on sentences of unequal lengths, under torchrun or Lockstep.

As it stands it has a common mistake. Each rank takes the mean loss over its own tokens, and DDP
averages the ranks, so a token counts for more on a rank that has fewer. --mend puts that right.
"""

import argparse
import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, Dataset, DistributedSampler

VOCABULARY = 50
PADDING = -100


class Sentences(Dataset[torch.Tensor]):
    def __len__(self) -> int:
        return 64

    def __getitem__(self, index: int) -> torch.Tensor:
        generator = torch.Generator().manual_seed(index)
        return torch.randint(VOCABULARY, (3 + index * 7 % 20,), generator=generator)


def collate(sentences: list[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = nn.utils.rnn.pad_sequence([each[:-1] for each in sentences], batch_first=True)
    targets = nn.utils.rnn.pad_sequence([each[1:] for each in sentences], True, PADDING)
    return inputs.flatten(), targets.flatten()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mend", action="store_true", help="weigh every token alike")
    mend = parser.parse_args().mend

    dist.init_process_group("nccl")
    device = int(os.environ["LOCAL_RANK"])
    torch.cuda.set_device(device)
    layers = nn.Sequential(nn.Embedding(VOCABULARY, 32), nn.ReLU(), nn.Linear(32, VOCABULARY))
    model = nn.parallel.DistributedDataParallel(layers.to(device), device_ids=[device])
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    sampler: DistributedSampler[int] = DistributedSampler(Sentences())
    loader = DataLoader(Sentences(), batch_size=4, sampler=sampler, collate_fn=collate)

    for epoch in range(3):
        sampler.set_epoch(epoch)
        for inputs, targets in loader:
            logits, targets = model(inputs.to(device)), targets.to(device)
            if mend:
                tokens = (targets != PADDING).sum()
                dist.all_reduce(tokens)
                # DDP will divide by the number of ranks, which the count already allows for.
                total = cross_entropy(logits, targets, reduction="sum")
                loss = total * dist.get_world_size() / tokens
            else:
                loss = cross_entropy(logits, targets)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
