"""Hugging Face's Trainer on a tiny encoder. It keeps two checkpoints in the given folder."""

import sys

import torch
import transformers

sizes = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
}
model = transformers.BertForSequenceClassification(transformers.BertConfig(vocab_size=50, **sizes))
rows = [{"input_ids": torch.randint(50, (8,)), "labels": row % 2} for row in range(64)]
plan = transformers.TrainingArguments(
    output_dir=sys.argv[1],
    per_device_train_batch_size=4,
    max_steps=60,
    save_steps=10,
    save_total_limit=2,
    use_cpu=True,
    report_to=[],
)
transformers.Trainer(model=model, args=plan, train_dataset=rows).train()
