"""The Python cases of the frameworks suite.

frameworks.cpp starts this with the file that it hands over, and a folder for compiled kernels.
"""

from __future__ import annotations

import importlib.util
import itertools
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy
import torch
from loops import in_accelerate, in_lightning, in_pytorch
from PIL import Image
from recipe import recipe_for
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from trainbench import Case, Check, Skipped, Suite, Workload, close_to, serve

HANDOVER, COMPILED = sys.argv[1], Path(sys.argv[2]) / torch.__version__


class Pngs(Dataset[tuple[Tensor, int]]):
    def __init__(self, folder: str, labels: list[int]) -> None:
        self.folder, self.labels = folder, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        with Image.open(f"{self.folder}/{index}.png") as image:
            return torch.from_numpy(numpy.array(image.convert("RGB"))), self.labels[index]


def batches(case: Case, given: dict[str, Any]) -> Iterator[Any]:
    images = Pngs(given["folder"], given["all_labels"].tolist())
    endless = itertools.cycle(range(len(images)))  # so that no epoch restarts the workers
    workers = 2 if case["work"] == "threaded_loader" else 0
    return iter(DataLoader(images, len(given["images"]), sampler=endless, num_workers=workers))


def compiles(case: Case) -> bool:
    return case["framework"] in ("compile", "tuned_compile", "reduce_overhead")


def compiled(function: Callable[..., Any], device: torch.device, mode: str) -> Callable[..., Any]:
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < (7, 0):
        raise Skipped("torch.compile needs a GPU from Volta on")
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(COMPILED)
    from torch._inductor import config

    if device.type == "cpu":
        # A pool would idle beside the timed steps. Its variable has been read by now.
        config.compile_threads = 1
    config.cpp.vec_isa_ok = True  # Otherwise each launch spends seconds on trying the compiler out.
    config.fallback_random = True  # It draws the same noise as LibTorch.
    config.triton.cudagraph_or_error = True  # A rival that lost its graphs would flatter us.
    if not shutil.which(os.environ.get("CXX", "g++")):
        raise Skipped("torch.compile needs g++")
    # Every work and every check compiles the same forward(), and each must get its own shapes.
    torch._dynamo.config.recompile_limit = 64
    return torch.compile(function, mode=mode, fullgraph=True, dynamic=False)


def training(case: Case, given: dict[str, Any]) -> Workload:
    """The workload's result is its weights."""
    framework = case["framework"]
    if framework in ("lightning", "accelerate", "jax") and not importlib.util.find_spec(framework):
        raise Skipped(
            f"{framework} is not installed. In an environment of your own, run "
            f"`pip install torch pillow {framework}`, and set TRAINBENCH_PYTHON to its python"
        )
    tuned = framework not in ("eager", "compile")
    recipe = recipe_for(case["work"], given, case.device, tuned)
    parameters = list(recipe.model.parameters())
    workload = Workload(
        in_pytorch(recipe, recipe.model, recipe.move_codes),
        images=recipe.choices.shape[2],
        parameters=sum(p.numel() for p in parameters),
        profiled=framework in ("eager", "tuned_eager", "accelerate"),
        autotune=tuned and case.device.type == "cuda",
        result=lambda: parameters,
    )
    if framework == "jax":
        from with_jax import JaxTraining

        jax = JaxTraining(recipe)
        workload.step, workload.wait, workload.result = jax.step, jax.wait, jax.weights
    elif framework in ("lightning", "accelerate"):
        workload.step = (in_lightning if framework == "lightning" else in_accelerate)(recipe)
    elif compiles(case):
        mode = "reduce-overhead" if framework == "reduce_overhead" else "default"
        loss_of = compiled(recipe.model, case.device, mode)
        workload.step = in_pytorch(
            recipe, loss_of, compiled(recipe.move_codes, case.device, "default")
        )
    return workload


def prepare(case: Case) -> Workload:
    given = torch.load(HANDOVER, weights_only=False)
    if "folder" in given:
        loader = batches(case, given)
        return Workload(lambda: next(loader), images=len(given["images"]), min_steps=64)
    workload = training(case, given)
    if compiles(case):
        # With graphs, the first step warms up, the second records and the third replays.
        torch.backends.cudnn.benchmark = bool(workload.autotune)
        start = perf_counter()
        for _ in range(3):
            workload.step()
        workload.note = (
            f"compiling, or loading compiled kernels, took {perf_counter() - start:.0f} s"
        )
    return workload


def same_as_libtorch(case: Case) -> object:
    given = torch.load(HANDOVER, weights_only=False)
    if "folder" in given:
        expected = [given["images"], given["labels"]]
        torch.testing.assert_close(next(batches(case, given)), expected)
        return True
    workload = training(case, given)
    assert workload.result is not None
    read = workload.result

    def weights() -> Tensor:
        return torch.cat([weight.detach().cpu().flatten() for weight in read()])

    before = weights()
    torch.manual_seed(0)
    losses = [float(workload.step()) for _ in given["losses"]]  # type: ignore[arg-type]
    tolerance = 0.03 if given["bfloat16"] else 1e-3
    torch.testing.assert_close(losses, given["losses"].tolist(), rtol=tolerance, atol=0)
    change, expected_change = weights() - before, given["change"]
    if given["bfloat16"]:  # Rounding flips ReLUs, which turns the change and keeps its length.
        change, expected_change = change.norm(), expected_change.norm()
    return close_to([change], [expected_change], 0.05)


checks = [Check("the same losses and weights, or images, as LibTorch", same_as_libtorch)]
axes = {"work": ["any"], "framework": ["any"], "execution": ["any"]}
serve(Suite("frameworks", prepare, axes=axes, checks=checks))
