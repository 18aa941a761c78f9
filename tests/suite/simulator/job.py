"""A script for the simulated accelerator, whose host and device times are set by its flags."""

import argparse
import contextlib
import time

import simulated
import torch

parser = argparse.ArgumentParser()
for name in ("load", "host", "device", "memory"):
    parser.add_argument(f"--{name}", type=float, default=0)
for name in ("read", "graph"):
    parser.add_argument(f"--{name}", action="store_true")
flags = parser.parse_args()


class Batches(torch.utils.data.Dataset):
    def __len__(self):
        return 1000

    def __getitem__(self, index):
        time.sleep(flags.load)
        return index


def step():
    loss = model(inputs).square().mean()
    simulated.work(flags.device)
    loss.backward()
    optimizer.step()
    return loss


model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
model.to(simulated.device)  # after the optimizer is built, as Accelerate does
inputs = torch.ones(2, 4).to(simulated.device)
ballast = torch.empty(int(flags.memory * 2**32), dtype=torch.uint8, device=simulated.device)
if flags.graph:
    graph = torch.cuda.CUDAGraph()
    step()
    optimizer.zero_grad()
    graph.capture_begin()
    loss = step()
    if flags.read:
        with contextlib.suppress(RuntimeError):
            float(loss)
    graph.capture_end()

for _ in torch.utils.data.DataLoader(Batches(), batch_size=None):
    time.sleep(flags.host)
    if flags.graph:
        graph.replay()
        continue
    optimizer.zero_grad()
    loss = step()
    if flags.read:
        loss.item()
