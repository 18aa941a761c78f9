"""Is one batched matrix product faster than a loop of them?"""

import torch

from trainbench import Case, Check, Suite, Workload, serve


def prepare(case: Case) -> Workload:
    x = torch.randn(case["count"], 16, 16, device=case.device)
    if case["impl"] == "batched":
        return Workload(step=lambda: x.bmm(x))
    return Workload(step=lambda: torch.stack([matrix.mm(matrix) for matrix in x]))


def agree(case: Case) -> None:
    results = []
    for impl in ("batched", "looped"):
        torch.manual_seed(0)
        results.append(prepare(case.where(impl=impl)).step())
    torch.testing.assert_close(results[0], results[1])


axes = {"impl": ("batched", "looped"), "count": (32, 256)}
contrasts = [({"impl": "looped"}, {"impl": "batched"})]
checks = [Check("both give the same products", agree)]
serve(Suite("products", prepare, axes=axes, contrasts=contrasts, checks=checks))
