"""Hugging Face's Trainer, which counts the targets of all ranks and micro-batches itself."""

import sys

from tokens import Tagger, collate, loss_of, sentences
from transformers import Trainer, TrainingArguments, set_seed


class Model(Tagger):
    def forward(self, input_ids, labels, num_items_in_batch=None, **kwargs):
        return {"loss": loss_of(super().forward(input_ids), labels, "sum") / num_items_in_batch}


seed = int(sys.argv[1])
set_seed(seed)
arguments = TrainingArguments(
    output_dir="out",
    per_device_train_batch_size=4,
    gradient_accumulation_steps=2,
    num_train_epochs=3,
    max_grad_norm=0.1,
    learning_rate=0.01,
    bf16=True,
    seed=seed,
    report_to=[],
    save_strategy="no",
    remove_unused_columns=False,
    average_tokens_across_devices=True,
)
Trainer(Model(), arguments, data_collator=collate, train_dataset=sentences(seed, 48)).train()
