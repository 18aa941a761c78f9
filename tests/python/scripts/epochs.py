"""Three epochs with an evaluation and a checkpoint. Given `worse`, several parts cost far more."""

import sys
import time

import torch
from torch import nn

worse = "worse" in sys.argv
model = nn.Linear(8, 2)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
teacher = nn.Linear(8, 2)
model.register_state_dict_post_hook(lambda *_: time.sleep(0.5 * worse))  # checkpoint
kept = []


@torch.no_grad()
def evaluate():
    time.sleep(0.02 + 0.6 * worse)  # evaluation
    return model(torch.randn(4, 8))


for _ in range(3):
    for _ in range(20):
        inputs = torch.randn(4, 8)
        with torch.no_grad():
            target = teacher(inputs)
        optimizer.zero_grad()
        (model(inputs) - target).square().mean().backward()
        optimizer.step()
        time.sleep(0.005)
    evaluate()
    kept.append(b"x" * (100_000_000 * worse))  # memory
    torch.save(model.state_dict(), "last.pt")
