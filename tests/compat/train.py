"""The script that the first release measured for the baseline beside it. Never edit it."""

import torch

torch.manual_seed(0)
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
x = torch.randn(4, 8)
for _ in range(10_000):
    optimizer.zero_grad()
    model(x).sum().backward()
    optimizer.step()
