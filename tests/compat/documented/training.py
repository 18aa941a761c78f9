"""A suite with scales, a counter and a sweep."""

from __future__ import annotations

import torch
from torch.nn.functional import cross_entropy

from trainbench import Case, Check, Contrast, Counter, Scale, Suite, Workload, serve


def prepare(case: Case) -> Workload:
    model = torch.nn.Linear(case["width"], 2).to(case.device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    x = case.randn(case["batch"], case["width"])
    labels = (x[:, 0] > 0).long()

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = cross_entropy(model(x), labels)
        torch.autograd.backward(loss)
        optimizer.step()
        return loss.detach()

    def counters() -> list[Counter]:
        return [Counter("accuracy", (model(x).argmax(1) == labels).float().mean(), "higher")]

    # Every launch takes the same 4 x 20 steps, so that its last accuracy can be compared.
    return Workload(step, images=len(x), windows=4, min_steps=20, counters=counters)


def loss_falls(case: Case) -> tuple[bool, str]:
    step = case.prepare().step
    first, second = (float(torch.as_tensor(step())) for _ in range(2))
    return second < first, f"from {first:.3f} to {second:.3f}"


serve(
    Suite(
        "training",
        prepare,
        question="What does a larger batch cost, and does it learn as well?",
        axes={"batch": [64, 256, 1024]},
        sizes={"width": 512},
        scales={"smoke": Scale(values={"batch": [8, 16]}, sizes={"width": 4})},
        checks=[Check("the loss falls", loss_falls)],
        contrasts=[Contrast(sweep="batch")],
    )
)
