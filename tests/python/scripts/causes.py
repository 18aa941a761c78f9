"""Each function plants one gross cause of slowness. Usage: causes.py NAME[,NAME...] slow|cured"""

import os
import sys
import time

# OpenMP reads which cores its threads may use when it is loaded.
if sys.argv[1] == "too_many_threads":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])

import numpy as np
import torch
from torch import nn

slow = sys.argv[2] == "slow"


def network(width=512):
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))


def batch():
    return torch.randn(256, 64).repeat(1, 8)


def small_convolutions():
    """Threads wait for each other in every layer, however little it has to do."""
    return nn.Sequential(*(nn.Conv2d(8, 8, 3, padding=1) for _ in range(6)))


def slow_line():
    def tidy():
        return sum(i * i for i in range(1_500_000 if slow else 1))  # slow_line

    while True:
        tidy()
        yield model(batch())


def file_writes():
    extra = [np.full(300, i) for i in range(10_000)]
    while True:
        if slow:
            torch.save(extra, "checkpoint.pt")  # file_writes
        yield model(batch())


def float64():
    model.to(torch.float64 if slow else torch.float32)
    while True:
        yield model(batch().to(model[0].weight.dtype))  # float64


def padding():
    words = nn.Embedding(100, 512).requires_grad_(False)
    while True:
        tokens = torch.zeros(8, 160 if slow else 20, dtype=torch.long)
        tokens[:, :20] = torch.randint(1, 100, (8, 20))
        yield model(words(tokens))  # padding


def unused_gradients():
    backbone = nn.Sequential(*(network() for _ in range(3))).requires_grad_(slow)
    while True:
        yield model(backbone(batch()))  # unused_gradients


def repeated_work():
    table = torch.randn(1024, 1024)
    once = (table @ table)[:512, :512]
    while True:
        mixing = (table @ table).view(4, 512, 512).mean(0) if slow else once  # repeated_work
        yield model(batch() @ mixing) / 1e4


def repeated_backward():
    while True:
        output = model(batch())
        for part in output.chunk(6) if slow else ():
            part.mean().backward(retain_graph=True)  # repeated_backward
        yield output


def discarded_results():
    head = nn.Linear(512, 4096).requires_grad_(False)
    while True:
        hidden = model(batch())
        yield head(hidden)[-8:] if slow else head(hidden[-8:])  # discarded_results


def growing_step():
    store = torch.zeros(0, 512)
    while True:
        parts = [store if slow else store[:0], torch.ones(4096 if slow else 1, 512)]
        store = torch.cat(parts)  # growing_step
        yield model(batch())


def graph_kept():
    history = []
    while True:
        output = model(batch())
        error = output.tanh().square().mean()
        history.append(error if slow else error.item())  # graph_kept
        yield output


def recompilation():
    torch._dynamo.config.recompile_limit = 1000
    compiled = torch.compile(model, backend="eager", dynamic=not slow)
    for rows in range(100, 256):
        yield compiled(batch()[:rows])  # recompilation


def too_many_threads():
    torch.set_num_threads(32 if slow else 1)
    while True:
        yield model(torch.randn(8, 8, 16, 16))  # too_many_threads


def anomaly_mode():
    torch.set_anomaly_enabled(slow)
    while True:
        yield model(batch())


def recomputation():
    from torch.utils.checkpoint import checkpoint

    while True:
        again = {"use_reentrant": False, "early_stop": False}
        yield checkpoint(model, batch(), **again) if slow else model(batch())  # recomputation


def unfused_attention():
    while True:
        heads = model(batch()[:64]).view(1, 4, 1024, 8)
        if slow:
            yield (heads @ heads.mT).softmax(-1) @ heads  # unfused_attention
        else:
            yield nn.functional.scaled_dot_product_attention(heads, heads, heads)


def two_optimizers():
    critic = network()
    other = torch.optim.SGD(critic.parameters(), 1e-3)
    while True:
        made = model(batch())
        critic(made.detach()).mean().backward()
        other.step()
        yield critic(made)
        other.zero_grad()


def one_slow_module():
    class Pause(nn.Module):
        def forward(self, values):
            time.sleep(0.1)  # one_slow_module
            return values

    model.extend([Pause(), nn.Sequential(nn.Linear(512, 4096))])
    while True:
        yield model(batch())


model = small_convolutions() if sys.argv[1] == "too_many_threads" else network()
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
for outputs in zip(*(globals()[name]() for name in sys.argv[1].split(",")), strict=False):
    sum(output.square().mean() for output in outputs).backward()
    optimizer.step()
    optimizer.zero_grad()
