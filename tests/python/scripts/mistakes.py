"""Usage: mistakes.py MISTAKE..., or `cured` for none of them."""

import gc
import sys
import time

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset

mistakes = set(sys.argv[1:])


class Images(Dataset):
    def __init__(self):
        self.images = torch.randn(640, 3, 16, 16)
        self.fetched = 0

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        if mistakes & {"data_stall", "stalled_worker"}:
            time.sleep(0.005)
        self.fetched += 1
        if "one_pause" in mistakes and self.fetched in (16 * 8, 16 * 30):  # once in each stage
            time.sleep(1)
        if "resized_in_loader" in mistakes:
            return F.interpolate(self.images[index][None], size=48)[0], index % 10
        return self.images[index], index % 10


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 64, 3, padding=1)
        self.grouped = nn.Conv2d(64, 64, 3, padding=1, groups=32, bias=False)
        self.mix = nn.Conv2d(64, 64, 3, padding=1)
        self.head = nn.Linear(64, 10)

    def forward(self, x):
        x = self.stem(x).relu()
        if "op_loop" in mistakes:
            pairs = zip(x.chunk(32, 1), self.grouped.weight.chunk(32), strict=True)
            x = torch.cat([F.conv2d(part, w, padding=1) for part, w in pairs], 1)  # op_loop
        x = self.mix(x).relu().mean((2, 3))
        if "host_reads" in mistakes:
            x = x / max(sum(value.item() for value in row) for row in x)  # host_reads
        return self.head(x)


def preload(loader):
    ring = [torch.empty(16, 3, 16, 16) for _ in range(4)]
    return [(ring[i % 4].copy_(x), y) for i, (x, y) in enumerate(loader)]


def log_slowly():
    return sorted(str(number) for number in range(300_000))  # slow_python


model = Net()
optimizer = torch.optim.SGD(model.parameters(), 0.01)
batches = DataLoader(
    Images(), 16, shuffle=True, num_workers=len(mistakes & {"cured", "stalled_worker"})
)
if "repeated_batches" in mistakes:
    batches = preload(batches)

for x, y in batches:  # data_stall
    if "upscaled_input" in mistakes:
        x = F.interpolate(x, size=48, mode="bilinear")  # upscaled_input
    if "mixed_layout" in mistakes:
        x = x.contiguous(memory_format=torch.channels_last)
    loss = F.cross_entropy(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    print(loss.item())
    if "garbage_collection" in mistakes:
        gc.collect()  # garbage_collection
    if "slow_python" in mistakes:
        log_slowly()
