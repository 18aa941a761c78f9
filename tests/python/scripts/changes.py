"""A small classifier. Each word on the command line makes one change."""

import os
import sys
import time

import torch
from torch import nn

changes = set(sys.argv[1:])
if "unseeded" in changes:
    torch.seed()
trunk = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU())
top = nn.Linear(64, 4)
optimizer = torch.optim.AdamW(
    [*trunk.parameters(), *top.parameters()],
    weight_decay=0.1 if "decay" in changes else 0.01,
    fused="fused" in changes or None,
)
batch = int(os.environ.get("BATCH", 0)) or next((int(c) for c in changes if c.isdigit()), 16)
for step in range(10**6):
    time.sleep(0.01 + batch * 0.001)  # so that the times do not rest on this machine
    inputs = torch.randn(batch, 32)
    if "transformed" in changes:
        inputs = torch.stack([nn.Tanh()(example) for example in inputs[:, None]])[:, 0]
    optimizer.zero_grad()
    parts = inputs.chunk(2 if "accumulated" in changes else 1)
    for part in parts:
        hidden = trunk(part).detach() if "detached" in changes else trunk(part)
        loss = nn.functional.cross_entropy(top(hidden), part[:, :4].argmax(1)) / len(parts)
        (loss * float("nan") if "nan" in changes and step >= 3 else loss).backward()
    if "late" in changes and step == 6:
        optimizer.param_groups[0]["lr"] *= 2
    optimizer.step()
    if "evaluates" in changes and step == 12:
        trunk(torch.randn(4096, 32))
    if "logged" in changes and step % 5 == 0:
        print(loss.item())
    if "short" in changes and step == 2:
        sys.exit(0)
