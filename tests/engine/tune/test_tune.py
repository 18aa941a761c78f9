import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import PYTHON, ROOT, assert_refused

SCRIPT = f"{sys.executable} tunable.py"


@pytest.fixture
def tune(bench):
    shutil.copy(ROOT / "tests/engine/tune/tunable.py", bench.folder)
    return lambda *arguments: bench("tune", *arguments, "--out", "tuned.json")


def test_a_winner_a_change_of_numbers_and_a_crash_are_told_apart(bench, tune):
    (bench.folder / "job.sh").write_text(f"exec {PYTHON} {ROOT}/tests/engine/tune/invented.py")
    wanted = "fused_optimizer,allocator,channels_last,frozen_objects,tf32"
    finished = tune("--script", "sh job.sh", "--lever", wanted)
    assert finished.returncode == 0, finished.stderr
    record = json.loads((bench.folder / "tuned.json").read_text())
    levers = {lever["name"]: lever for lever in record["levers"]}
    best = record["best"]
    assert best["levers"] == ["fused_optimizer"]
    assert best["low"] < best["ratio"] == pytest.approx(0.5) and best["ratio"] < best["high"] < 1
    assert {name: (lever["ratio"], lever["same_training"]) for name, lever in levers.items()} == {
        "fused_optimizer": (pytest.approx(0.5), True),
        "allocator": (pytest.approx(0.4), False),
        "frozen_objects": (pytest.approx(1), True),
        "channels_last": (None, None),
    }
    assert levers["fused_optimizer"]["source"] == "optimizer = Adam(weights)"
    assert levers["allocator"]["loss_difference"] == pytest.approx(0.02)
    assert [lever["name"] for lever in record["tuning"]["untried"]] == ["tf32"]

    summary = bench("export", "tuned.json", "--format", "markdown").stdout
    assert bench("report", "tuned.json", "--out", "report.html").returncode == 0
    for text in (finished.stdout, summary, (bench.folder / "report.html").read_text()):
        for words in ("Pass fused=True to Adam", "train.py:11", "needs its layout", "up to 2"):
            assert words in " ".join(text.split())


def test_a_lever_that_crashes_a_script_or_does_not_fit_it_is_not_recommended(bench, tune):
    wanted = "fused_optimizer,channels_last,tf32"
    finished = tune("--script", SCRIPT + " --tuned", "--lever", wanted, "--json")
    record = json.loads(finished.stdout)
    assert finished.returncode == 0 and record["best"]["levers"] == []
    [crashed] = record["levers"]
    assert (crashed["name"], crashed["ratio"]) == ("channels_last", None)
    assert "needs its layout" in crashed["message"]
    untried = {lever["name"]: lever["reason"] for lever in record["tuning"]["untried"]}
    assert list(untried) == ["fused_optimizer", "tf32"]
    assert untried["fused_optimizer"] == "the optimizer is fused already"
    assert sorted(path.name for path in bench.folder.iterdir()) == ["tunable.py", "tuned.json"]


BY_EPOCH = """
import time, torch
class Data(torch.utils.data.Dataset):
    def __len__(self): return 22
    def __getitem__(self, _): return torch.full((4,), 1.0 + self.epoch)
data, model = Data(), torch.nn.Linear(4, 1)
loader = torch.utils.data.DataLoader(data, num_workers=1, worker_init_fn=lambda _: time.sleep(0.3))
optimizer = torch.optim.SGD(model.parameters(), 1e-4)
for data.epoch in range(4):
    for batch in loader:
        model(batch).square().mean().backward()
        optimizer.step()
"""


def test_a_lever_that_changes_the_second_epoch_is_not_recommended(bench, tune):
    (bench.folder / "epochs.py").write_text(BY_EPOCH)
    # The loader's sleep makes the gain so large that the search needs only its fewest launches.
    flags = ("--lever", "persistent_workers", "--steps", 40, "--budget", "1s", "--json")
    record = json.loads(tune("--script", f"{sys.executable} epochs.py", *flags).stdout)
    assert record["best"]["levers"] == [] and record["levers"][0]["same_training"] is False


@pytest.mark.parametrize("steps, pays_off", [(400, False), (2800, True)])
def test_compiling_is_recommended_only_if_the_job_wins_its_start_back(bench, tune, steps, pays_off):
    (bench.folder / "job.sh").write_text(f"exec {PYTHON} {ROOT}/tests/invented_agent.py")
    (bench.folder / "job.json").write_text(json.dumps({"samples": 32 * steps, "evaluation": 0}))
    record = json.loads(tune("--script", "sh job.sh", "--lever", "compile", "--json").stdout)
    assert record["best"]["levers"] == ["compile"] * pays_off
    words = "would take about 0.86x" if pays_off else "saves only 2.00 s in this job's 400 steps"
    assert words in record["tuning"]["notes"][0]


def test_what_cannot_be_tuned_is_refused(tune):
    assert_refused(tune(), "one script")
    assert_refused(tune("--script", SCRIPT, "--budget", "soon"), "--budget")
    misspelt = tune("--script", SCRIPT, "--lever", "fuse")
    assert misspelt.returncode == 2 and "fused_optimizer" in misspelt.stderr


PULLS_EVERY_LEVER = """
import gc, pkgutil, tracemalloc, torch
from trainbench import levers
from trainbench.tune.registry import LeverRegistry

torch.compile = lambda forward: (compiled.append(forward), forward)[1]
compiled = []
names = ",".join(file.name for file in pkgutil.iter_modules(levers.__path__))
registry = LeverRegistry(levers, names)
torch.autograd.set_detect_anomaly(True)
torch.backends.mkldnn.enabled = False
tracemalloc.start()
model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3))
adam, rms = torch.optim.AdamW(model.parameters(), 0.1), torch.optim.RMSprop(model.parameters())
loader = torch.utils.data.DataLoader(range(4), 2, False, None, None, 0)
seen = []
model[0].register_forward_hook(lambda _, __, output: seen.append(output.dtype))
output = model(torch.ones(1, 3, 4, 4))
registry.script.first_step_ended(torch.device("cpu"))

assert adam.defaults["fused"] and adam.defaults["lr"] == 0.1 and rms.param_groups[0]["foreach"]
assert not model[0].weight.is_contiguous() and len(compiled) == 1
assert (seen, output.dtype) == ([torch.bfloat16], torch.float32)
assert loader.num_workers and loader.pin_memory and loader.batch_size == 2
assert torch.backends.cudnn.benchmark and torch.backends.cuda.matmul.allow_tf32
assert torch.backends.mkldnn.enabled and not torch.is_anomaly_enabled()
assert not tracemalloc.is_tracing() and gc.get_freeze_count() > 10_000
assert torch.tensor(1e-40).item() == 0
assert torch.nn.Module.__call__ is torch.nn.Module._wrapped_call_impl
"""


ASKS_FOR_EDITS = """
import torch, types, trainbench.levers as levers
from trainbench.tune.registry import LeverRegistry
registry, flag = LeverRegistry(levers, "?"), "--detect_anomaly"
torch.autograd.set_detect_anomaly(True)
images = torch.utils.data.DataLoader(range(4))
labels = torch.utils.data.DataLoader(range(4))
trainer = types.SimpleNamespace(net=torch.nn.Conv2d(3, 4, 3))
optimizer = torch.optim.Adam(trainer.net.parameters())
next(iter(images)), trainer.net(torch.ones(1, 3, 4, 4))
registry.script.first_step_ended(torch.device("cpu"))
offers = {offer["name"]: offer for offer in registry.suggestions(torch.device("cpu"))}
assert offers["anomaly_mode_off"]["location"] == "asks.py:5"
assert offers["loader_workers"]["edit"].endswith("asks.py:6, asks.py:7.")
assert "add: <the Conv2d of asks.py:8>.to(" in offers["channels_last"]["edit"]
fused = offers["fused_optimizer"]
assert (fused["edit"], fused["location"]) == ("Pass fused=True to Adam.", "asks.py:9")
assert fused["source"] == "optimizer = torch.optim.Adam(trainer.net.parameters())"
assert "MALLOC_TRIM_THRESHOLD_" in offers["allocator"]["variables"]
"""


def test_an_edit_names_every_line_that_it_needs_and_no_variable_that_is_not_there(tmp_path):
    (tmp_path / "asks.py").write_text(ASKS_FOR_EDITS)
    variables = os.environ | {"PYTHONPATH": str(ROOT / "runners/python")}
    subprocess.run([sys.executable, "asks.py"], cwd=tmp_path, env=variables, check=True)


def test_each_lever_does_what_its_edit_says():
    variables = os.environ | {"PYTHONPATH": str(ROOT / "runners/python")}
    subprocess.run([sys.executable, "-c", PULLS_EVERY_LEVER], env=variables, check=True)
