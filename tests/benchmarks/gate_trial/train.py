"""A training script of 100 steps, for measuring the gate. A step takes about 50 ms.

Usage: train.py steady|slower|periodic|late [traceml]

A step accumulates ten batches. Each planted cost adds a tenth to the whole: `slower` in every step,
`periodic` in every 50th, and `late` from step 60 on.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import cycle

import torch
from torch import nn

BATCHES: dict[str, Callable[[int], int]] = {
    "steady": lambda step: 10,
    "slower": lambda step: 11,
    "periodic": lambda step: 60 if step % 50 == 0 else 10,
    "late": lambda step: 10 if step < 60 else 12 + step % 2,
}

torch.manual_seed(0)
model = nn.Sequential(
    *(layer for a, b in ((3, 32), (32, 32)) for layer in (nn.Conv2d(a, b, 3), nn.ReLU())),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(32, 10),
)
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
batches = cycle([(torch.randn(16, 3, 24, 24), torch.randint(10, (16,))) for _ in range(64)])


def one_step() -> AbstractContextManager[object]:
    return traceml.trace_step(model) if "traceml" in sys.argv else nullcontext()


if "traceml" in sys.argv:  # that tool needs a script to mark its steps and its input
    import traceml_ai as traceml

    traceml.init(mode="auto")
    batches = traceml.wrap_dataloader_fetch(batches)

for number in range(1, 102):
    with one_step():
        optimizer.zero_grad()
        for _ in range(BATCHES[sys.argv[1]](number)):
            images, labels = next(batches)
            torch.autograd.backward(nn.functional.cross_entropy(model(images), labels))
        optimizer.step()
