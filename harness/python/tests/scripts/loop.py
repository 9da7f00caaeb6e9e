"""A right training loop, in which each word on the command line changes or breaks one thing."""

import contextlib
import os
import sys
import time

import torch
import torch.distributed as dist
from tokens import IGNORED, Tagger, collate, loss_of, sentences
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler

seed, *words = sys.argv[1:]
seed = int(seed)
dist.init_process_group("nccl")
rank, world = dist.get_rank(), dist.get_world_size()
device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
torch.manual_seed(seed + (0 if "fsdp" in words else rank))
model = module = Tagger().to(device)
by_hand = "by-hand" in words
accumulate = 2 if "accumulate" in words else 1

if "fsdp" in words:
    from torch.distributed.fsdp import fully_shard

    fully_shard(model.hidden)
    fully_shard(model)
elif not by_hand:
    model = DistributedDataParallel(module, device_ids=[device.index])
elif "no-broadcast" not in words:
    for parameter in model.parameters():
        dist.broadcast(parameter.data, 0)

rate = 0.01 * (1 + rank if "rate-by-rank" in words else 1)
if "zero" in words:
    from torch.distributed.optim import ZeroRedundancyOptimizer

    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.AdamW, lr=rate)
else:
    optimizer = torch.optim.AdamW(model.parameters(), lr=rate)

data = sentences(seed, 32 + ("padded" in words), ragged="undivided" not in words)
sampler = DistributedSampler(data, seed=seed + (rank if "seed-by-rank" in words else 0))
if "no-sampler" in words:
    loader = DataLoader(data, 4, shuffle=True, collate_fn=collate)
else:
    workers = 2 if "workers" in words else 0
    loader = DataLoader(data, 4, sampler=sampler, collate_fn=collate, num_workers=workers)


def count_targets(batches):
    count = sum((batch["labels"] != IGNORED).sum() for batch in batches)
    use_max = "max-on-one-rank" in words and rank == 1
    dist.all_reduce(count, dist.ReduceOp.MAX if use_max else dist.ReduceOp.SUM)
    return count


def reduce_by_hand():
    parameters = list(model.parameters())
    if "swapped-order" in words and rank == 1:
        parameters[2], parameters[3] = parameters[3], parameters[2]
    if "forgets-bias" in words:
        parameters.pop()
    for parameter in parameters:
        dist.all_reduce(parameter.grad, dist.ReduceOp.MAX if "max" in words else dist.ReduceOp.SUM)
        if "no-division" not in words:
            parameter.grad /= world


def clip():
    if "clips-shard" in words:
        shards = [parameter.grad.to_local() for parameter in model.parameters()]
        norm = torch.cat([shard.flatten() for shard in shards]).norm()
        for shard in shards:
            shard *= 0.1 / norm
    else:
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)


def accumulate_gradients(batches):
    count = count_targets(batches)
    for number, batch in enumerate(batches):
        synchronised = number == (0 if "off-by-one" in words else len(batches) - 1)
        holds_back = hasattr(model, "no_sync") and not synchronised and "no-no-sync" not in words
        with model.no_sync() if holds_back else contextlib.nullcontext():
            with torch.autocast("cuda", torch.bfloat16):
                logits = (module if "unwrapped" in words else model)(batch["input_ids"].cuda())
            if "noisy" in words:
                logits = logits + torch.randn_like(logits)
            if "undivided" in words:
                loss = loss_of(logits, batch["labels"])
            else:
                factor = 1 if "no-factor" in words else world
                loss = loss_of(logits, batch["labels"], "sum") * factor / count
            (loss * 0 if "zero-gradient" in words else loss).backward()
    return loss.detach()


step = 0
for epoch in range(3):
    if "no-set-epoch" not in words:
        sampler.set_epoch(epoch)
    waiting = []
    for batch in loader:
        waiting.append(batch)
        if len(waiting) < accumulate:
            continue
        loss = accumulate_gradients(waiting)
        waiting = []
        if "clips-early" in words:
            clip()
        if by_hand or "reduces-again" in words:
            reduce_by_hand()
        if "clips-early" not in words:
            clip()
        if not ("skips-update" in words and (rank, step) == (1, 1)):
            optimizer.step()
        optimizer.zero_grad()
        if "logs-on-one-rank" in words and (rank, step) == (0, 1):
            dist.all_reduce(loss)
        if "sleeps" in words and (rank, step) == (1, 1):
            time.sleep(1000)
        if "raises" in words and (rank, step) == (1, 1):
            raise KeyError("no such column")
        if "saves" in words and rank == 0:
            torch.save(module.state_dict(), "new.pt")
            os.replace("new.pt", "old.pt")
            os.makedirs("checkpoint", exist_ok=True)
            torch.save(optimizer.state_dict(), "checkpoint/optimizer.pt")
        step += 1
dist.destroy_process_group()
