"""Trains a model of GPT-2 small's size in bfloat16 on random tokens, a job that the device limits.

`--plant 0.03 --step-seconds 0.029` makes each step 3% longer. The delay is a spin on the device:
it adds no operator that could be counted, and a host that runs ahead cannot hide it.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class Size:
    layers: int = 12
    heads: int = 12
    width: int = 768
    context: int = 1024
    vocabulary: int = 50304  # a multiple of 64, which the fastest kernels need
    batch: int = 8


SMALL = Size(layers=2, heads=2, width=64, context=64, vocabulary=512, batch=4)


class Layer(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        width, self.heads = size.width, size.heads
        self.attend = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project = nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        by_head = (*x.shape[:2], self.heads, -1)
        query, key, value = (t.view(by_head).transpose(1, 2) for t in self.attend(x).chunk(3, -1))
        seen = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.project(seen.transpose(1, 2).reshape(x.shape))
        return x.add(self.feed(x))


class Model(nn.Module):
    def __init__(self, size: Size) -> None:
        super().__init__()
        self.tokens = nn.Embedding(size.vocabulary, size.width)
        self.positions = nn.Embedding(size.context, size.width)
        self.layers = nn.Sequential(*(Layer(size) for _ in range(size.layers)))
        self.norm = nn.LayerNorm(size.width)
        self.logits = nn.Linear(size.width, size.vocabulary, bias=False)

    def forward(self, text: Tensor) -> Tensor:
        x = self.layers(self.tokens(text[:, :-1]) + self.positions.weight)
        logits = self.logits(self.norm(x))
        return functional.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())


def spin_on_host(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def spin_on_device() -> Callable[[float], None]:
    """The spinning kernel counts clock cycles, so this first measures how long a cycle takes."""
    spin: Callable[[int], None] = torch.cuda._sleep
    cycles = 100_000_000
    event: Any = torch.cuda.Event
    start, end = event(enable_timing=True), event(enable_timing=True)
    spin(cycles)  # This loads the kernel, and raises the clock of an idle card.
    start.record()
    spin(cycles)
    end.record()
    end.synchronize()
    per_second = cycles / (start.elapsed_time(end) / 1000)
    return lambda seconds: spin(round(seconds * per_second))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", type=torch.device)
    parser.add_argument("--small", action="store_true", help="a size for rehearsals on a CPU")
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--plant", type=float, default=0, help="the share of a step to add")
    parser.add_argument("--step-seconds", type=float, default=0, help="a step without the delay")
    options = parser.parse_args()
    if options.plant and options.step_seconds <= 0:
        parser.error("--plant needs --step-seconds")
    size, device = SMALL if options.small else Size(), options.device
    on_gpu, delay = device.type == "cuda", options.plant * options.step_seconds
    if on_gpu:
        torch.cuda.set_device(device.index or 0)
    # Both sides of a comparison measure the cycle, so that only their steps differ.
    spin = spin_on_device() if on_gpu else spin_on_host

    torch.manual_seed(0)
    with device:
        model = Model(size)
        texts = torch.randint(size.vocabulary, (options.steps, size.batch, size.context + 1))
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4, fused=True)
    for text in texts:
        optimizer.zero_grad()
        # Many CPUs only emulate bfloat16.
        with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu):
            loss = model(text)
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        if delay:
            spin(delay)
        optimizer.step()
    print(f"loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
