"""`bench run --script`. Slowdowns here are gross, so that no verdict rests on this machine."""

import _statistics
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import assert_refused, git, processes_in

LOOPS = Path(__file__).parent / "scripts" / "loops.py"
TRAIN = """
import torch
weight = torch.ones(4, requires_grad=True)
optimizer = torch.optim.SGD([weight], 0.1)
for step in range(7):
    weight.sum().backward()
    optimizer.step()
    import project.work  # late, so that no list made at start-up can have it
    project.work.load(step)
"""
WORK = "import time\ndef load(step):\n    time.sleep({})\n"


def test_an_editable_install_cannot_stand_in_and_a_periodic_cost_fails_the_gate(bench):
    work = bench.folder / "src" / "project" / "work.py"
    work.parent.mkdir(parents=True)
    work.write_text(WORK.format("0.02"))
    (bench.folder / "train.py").write_text(TRAIN)
    git(bench.folder, "init", "-q")
    git(bench.folder, "add", ".")
    git(bench.folder, "commit", "-q", "-m", "fast")
    work.write_text(WORK.format("1.5 if step == 3 else 0.02"))
    bench.env["PYTHONPATH"] = str(bench.folder / "src")

    run = bench.run("--script", f"{sys.executable} train.py", "--against", "HEAD")
    assert "launched several times" in run.err
    [verdict] = run.findings()
    assert (run.exit, verdict["id"]) == (1, "script/command=train.py"), run.out
    assert (verdict["verdict"], verdict["evidence"]) == ("regressed", "paired")
    assert verdict["location"] == "src/project/work.py:3"
    assert verdict["cause"][0].startswith("other work between steps: ")
    assert "steps 2 to 7, where the script ends" in run.text
    assert not processes_in(bench.folder)


def test_a_pass_starts_each_side_once_with_a_steady_allocator_and_counts_a_few_steps(bench):
    log = bench.folder.parent / f"{bench.folder.name}.log"
    log.touch()
    note = (
        f"print(os.environ.get('MALLOC_TRIM_THRESHOLD_'), file=open({str(log)!r}, 'a'), flush=True)"
    )
    loop = TRAIN.split("    import project")[0].replace("range(7)", "range(150)")
    (bench.folder / "train.py").write_text(f"import os, time\n{note}{loop}    time.sleep(0.01)")
    script = ["--script", f"{sys.executable} train.py", "--allow-writes", log]
    run = bench.run(*script, "--against-script", script[1], "--threshold", "100%", "--steps", 100)
    [case] = run.cases.values()
    assert (run.exit, log.read_text().split()) == (0, [str(1 << 30)] * 2), run.out
    assert (case["coverage"]["last"], case["counted"]) == (101, {"first": 102, "steps": 5})
    assert run.record["training"][0]["message"] == "the losses of 101 steps agree exactly"
    assert "undisturbed" not in case["profile"] and "malloc" in run.record["environment"]
    log.write_text("")
    assert bench("explain", *script, "--steps", 2).returncode == 0
    assert log.read_text().split() == ["None"]


def test_an_installed_copy_of_the_project_cannot_stand_for_both_sides(bench):
    site = bench.folder.parent / f"{bench.folder.name}-venv" / "site-packages"
    sources = [bench.folder / "src" / "project" / "work.py", site / "project" / "work.py"]
    for source in sources:
        source.parent.mkdir(parents=True)
        source.write_text(WORK.format("0.02"))
    (bench.folder / "train.py").write_text("import project.work\nproject.work.load(0)")
    git(bench.folder, "init", "-q")
    git(bench.folder, "add", ".")
    git(bench.folder, "commit", "-q", "-m", "fast")
    command = f"PYTHONPATH={site} {sys.executable} train.py"
    for source in sources:  # edited, and then installed again
        source.write_text(WORK.format("0.3"))
        run = bench.run("--command", command, "--against", "HEAD", "--scale", "smoke", "--strict")
        assert run.exit in (2, 3) and "pip install -e" in run.text + run.err, run.out


def test_an_installed_extension_cannot_stand_for_both_sides_once_its_source_has_changed(bench):
    site = bench.folder.parent / f"{bench.folder.name}-venv" / "site-packages"
    (site / "ops-1.dist-info").mkdir(parents=True)
    shutil.copy(_statistics.__file__, site / "_statistics.so")  # any extension will do
    (site / "ops-1.dist-info" / "RECORD").write_text("_statistics.so,,\r\n")
    source = bench.folder / "my ops" / "kernel.cu"
    source.parent.mkdir()
    source.write_text("// fast")
    (bench.folder / "train.py").write_text("import _statistics")
    git(bench.folder, "init", "-q")
    git(bench.folder, "add", ".")
    git(bench.folder, "commit", "-q", "-m", "fast")

    def is_refused(installed_from):
        origin = json.dumps({"url": installed_from.as_uri()})
        (site / "ops-1.dist-info" / "direct_url.json").write_text(origin)
        command = f"PYTHONPATH={site} {sys.executable} train.py"
        run = bench.run(
            "--command", command, "--against", "HEAD", "--scale", "smoke", "--threshold", "300%"
        )
        assert run.exit in (0, 2, 3), run.out
        return "although my ops/kernel.cu has changed" in run.text + run.err

    assert not is_refused(source.parent)
    source.write_text("// slow")
    assert is_refused(source.parent)
    assert not is_refused(site.parent / "someone-elses")


def test_a_script_started_by_a_python_launcher_gets_a_baseline_of_its_own(bench):
    launcher = f"import subprocess, sys; subprocess.run([sys.executable, '{LOOPS}', 'plain'])"
    (bench.folder / "launch.py").write_text(launcher)
    bench.env.pop("WANDB_MODE", None)
    run = bench.run("--script", f"{sys.executable} launch.py", "--steps", 4, "--scale", "smoke")
    [case] = run.cases.values()
    assert (run.exit, case["coverage"]["last"], case["work"]["flops"]) == (0, 5, 256)
    bench.accept(run)
    assert "script/command=launch.py" in bench("baseline", "show").stdout
    assert not processes_in(bench.folder)


@pytest.mark.parametrize(
    ("words", "status", "phrases"),
    [
        ("nonesuch.py", 2, ["No such file", "nonesuch.py"]),
        ("-c 'print(\"all done\")'", 2, ["before it had taken a step", "all done"]),
        (f"{LOOPS} raises", 3, ["ValueError: the loss is not finite"]),
        (f"{LOOPS} gives_up", 3, ["status 1", "giving up"]),
        (f"{LOOPS} plain 1", 3, ["ended after one optimizer step"]),
    ],
)
def test_a_script_that_cannot_be_measured_says_why(bench, words, status, phrases):
    bench.env.pop("WANDB_MODE", None)
    run = bench.run("--script", f"{sys.executable} {words}")
    assert run.exit == status
    assert all(phrase in run.err + run.text for phrase in phrases), run.err + run.out
    assert not processes_in(bench.folder)


def test_the_interpreters_own_sitecustomize_still_runs(bench):
    (bench.folder / "sitecustomize.py").write_text("print('their hook ran')")
    bench.env["PYTHONPATH"] = str(bench.folder)
    finished = bench("run", "--script", f"{sys.executable} -c pass", stderr=subprocess.STDOUT)
    assert "their hook ran" in finished.stdout


@pytest.mark.parametrize(
    "command",
    [
        "nice /usr/bin/env -u X TOKEN=hunter2 python -c pass",
        "A=1 timeout 9 env TOKEN=hunter2 python -c pass",
        "TOKEN=hunter2 python x.py | tee log",
        "TOKEN=hunter2",
    ],
)
def test_a_variables_value_is_in_no_error(bench, command):
    finished = bench("run", "--script", command)
    assert finished.returncode == 2 and "hunter2" not in finished.stdout + finished.stderr


def test_two_scripts_cannot_share_a_name(bench):
    assert_refused(bench("run", *["--script", "python x.py", "--name", "a"] * 2), "'a' twice")


def test_the_agent_does_not_import_the_compiler_for_a_script_that_never_does(bench):
    loop = "for _ in range(9):\n    weight.sum().backward()\n    weight.data -= 1\n"
    check = "    assert 'torch._dynamo' not in sys.modules or torch._C._len_torch_dispatch_stack()"
    source = f"import sys, torch\nweight = torch.ones(4, requires_grad=True)\n{loop}{check}"
    (bench.folder / "train.py").write_text(source)
    script = f"{sys.executable} train.py"
    flags = ("--step", "backward", "--threshold", "10000%")
    run = bench.run("--script", script, "--against-script", script, *flags)
    assert run.exit == 0, run.out + run.err
