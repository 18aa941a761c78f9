"""Captures a whole training step in a CUDA graph, which any read by a hook would invalidate.

A CPU has no graphs, so a rehearsal there takes the same steps eagerly.
Usage: captured.py DEVICE
"""

import sys
from collections.abc import Callable

import torch
from torch import nn


def captured(step: Callable[[], None]) -> Callable[[], None]:
    # The first steps allocate the optimizer's state. PyTorch wants them off the default stream.
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def main(name: str) -> None:
    device = torch.device(name)
    on_gpu = device.type == "cuda"
    if on_gpu:
        torch.cuda.set_device(device.index or 0)
    torch.manual_seed(0)
    with device:
        hidden = (nn.Sequential(nn.Linear(64, 64), nn.ReLU()) for _ in range(8))
        model = nn.Sequential(*hidden, nn.Linear(64, 10))
        inputs, labels = torch.randn(128, 64), torch.randint(10, (128,))
    optimizer = torch.optim.Adam(model.parameters(), fused=True, capturable=on_gpu)

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(inputs), labels))
        optimizer.step()

    take_step = captured(step) if on_gpu else step
    for _ in range(500):
        take_step()


if __name__ == "__main__":
    main(*sys.argv[1:])
