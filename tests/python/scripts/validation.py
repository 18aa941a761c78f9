import sys

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10))
optimizer = torch.optim.Adam(model.parameters())
train = DataLoader(TensorDataset(torch.randn(1280, 256), torch.randint(10, (1280,))), 64)
held_out = DataLoader(TensorDataset(torch.randn(4096, 256)), 256)


def validate():
    with torch.set_grad_enabled("forgot_no_grad" in sys.argv):
        return sum(model(x).mean().item() for (x,) in held_out)


for x, y in train:
    loss = nn.functional.cross_entropy(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if "cured" not in sys.argv:
        validate()
validate()
