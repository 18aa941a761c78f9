"""A training script of 150 steps, for measuring what a verdict costs.

Usage: timed_job.py dense|convolutional [slower]

`slower` adds plain Python that no count shows. It costs a quarter of the forward and backward
passes, and so about a fifth of the step.
"""

import sys
from time import perf_counter

import torch
from torch import nn

torch.manual_seed(0)
if sys.argv[1] == "dense":
    blocks = [(nn.Linear(256, 256), nn.LayerNorm(256), nn.GELU()) for _ in range(25)]
    model = nn.Sequential(*(layer for block in blocks for layer in block), nn.Linear(256, 10))
    inputs = torch.randn(128, 256)
else:
    layers = [(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()) for _ in range(10)]
    model = nn.Sequential(
        *(layer for block in layers for layer in block), nn.Flatten(), nn.Linear(32 * 16 * 16, 10)
    )
    inputs = torch.randn(32, 32, 16, 16)
labels = torch.randint(10, (len(inputs),))
optimizer = torch.optim.AdamW(model.parameters(), 1e-4)

for _ in range(150):
    began = perf_counter()
    optimizer.zero_grad()
    torch.autograd.backward(nn.functional.cross_entropy(model(inputs), labels))
    until = perf_counter() + (perf_counter() - began) / 4 if "slower" in sys.argv else 0
    while perf_counter() < until:
        pass
    optimizer.step()
