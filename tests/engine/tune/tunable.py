"""A lever has a gross effect here on any machine, because the script sleeps until it is pulled."""

import os
import sys
import time

import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.Flatten(), torch.nn.Linear(16, 2))
optimizer = torch.optim.Adam(model.parameters(), fused="--tuned" in sys.argv or None)
for _ in range(40):
    scale = 1
    if not model[0].weight.is_contiguous():
        raise RuntimeError("this model needs its layout")
    if not optimizer.defaults["fused"]:
        time.sleep(0.02)
    if "MALLOC_TRIM_THRESHOLD_" in os.environ:
        scale = 1.01
    else:
        time.sleep(0.02)
    loss = (model(torch.randn(4, 3, 4, 4)) * scale).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    with open("log.txt", "w") as log:
        log.write(str(loss.item()))
