"""Lightning, with accumulation, clipping and a validation loop."""

import sys

import lightning
import torch
from tokens import Tagger, collate, loss_of, sentences
from torch.utils.data import DataLoader


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.tagger = Tagger()

    def training_step(self, batch):
        return loss_of(self.tagger(batch["input_ids"]), batch["labels"])

    def validation_step(self, batch):
        self.log("loss", self.training_step(batch), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.01)


seed = int(sys.argv[1])
lightning.seed_everything(seed)
data = sentences(seed, 48, ragged="ragged" in sys.argv)
trainer = lightning.Trainer(
    accelerator="gpu",
    devices=2,
    max_epochs=3,
    accumulate_grad_batches=2,
    gradient_clip_val=0.1,
    logger=False,
    enable_checkpointing=False,
)
trainer.fit(
    Model(),
    DataLoader(data, 4, shuffle=True, collate_fn=collate),
    DataLoader(data[:8], 4, collate_fn=collate),
)
