"""A plain accelerate loop. It is right only if all sentences have one length."""

import sys

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from tokens import Tagger, collate, loss_of, sentences
from torch.utils.data import DataLoader

seed = int(sys.argv[1])
set_seed(seed)
accelerator = Accelerator(gradient_accumulation_steps=2, mixed_precision="bf16")
model = Tagger()
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
data = sentences(seed, 44, ragged="ragged" in sys.argv)
loader = DataLoader(data, 4, shuffle=True, collate_fn=collate)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)

for _ in range(3):
    for batch in loader:
        with accelerator.accumulate(model):
            accelerator.backward(loss_of(model(batch["input_ids"]), batch["labels"]))
            if accelerator.sync_gradients:
                accelerator.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()
            optimizer.zero_grad()
