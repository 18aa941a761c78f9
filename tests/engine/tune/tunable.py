"""A small script that writes a file, and that crashes if its layout is changed."""

import sys

import torch

model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Flatten(), torch.nn.Linear(16, 2))
optimizer = torch.optim.Adam(model.parameters(), fused="--tuned" in sys.argv or None)
for _ in range(40):
    if not model[0].weight.is_contiguous():
        raise RuntimeError("this model needs its layout")
    loss = model(torch.randn(4, 3, 4, 4)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    with open("log.txt", "w") as log:
        log.write(str(loss.item()))
