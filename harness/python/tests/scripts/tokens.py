"""The model and the data that the scripts here share: sentences of unequal lengths."""

import torch
from torch import nn
from torch.nn import functional

VOCABULARY = 23
IGNORED = -100


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, 12)
        self.hidden = nn.Linear(12, 64)
        self.norm = nn.BatchNorm1d(64)
        self.dropout = nn.Dropout(0.2)
        self.head = nn.Linear(64, VOCABULARY)

    def forward(self, input_ids):
        hidden = self.hidden(self.embedding(input_ids))
        hidden = self.norm(hidden.transpose(1, 2)).transpose(1, 2)
        return self.head(self.dropout(torch.relu(hidden)))


def sentences(seed, count=32, ragged=True):
    generator = torch.Generator().manual_seed(seed)
    lengths = torch.randint(2 if ragged else 9, 10, (count,), generator=generator)
    return [torch.randint(VOCABULARY, (int(n) + 1,), generator=generator) for n in lengths]


def collate(batch):
    """Pads to the longest sentence of the batch, so batches cannot simply be joined."""
    pad = nn.utils.rnn.pad_sequence
    return {
        "input_ids": pad([each[:-1] for each in batch], batch_first=True),
        "labels": pad([each[1:] for each in batch], batch_first=True, padding_value=IGNORED),
    }


def loss_of(logits, labels, reduction="mean"):
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction=reduction)
