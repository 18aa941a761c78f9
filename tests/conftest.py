import json
import os
import subprocess
import sys
from pathlib import Path

import gbench
import pytest

ROOT = Path(__file__).parent.parent
BUILD = Path(os.environ.get("TRAINBENCH_BUILD", ROOT / "build" / "tests"))
SCRIPTED = ROOT / "tests" / "workers" / "scripted.py"
PYTHON = f"{sys.executable} -S"  # without site-packages, a scripted launch takes 15 ms
AWKWARD_NAMES = ["<script>alert(1)</script>", "a|b", "=1+1", "@all", '$x^$, "y" & z', "畳み込み"]
needs_simulator = pytest.mark.skipif("cuda" in BUILD.name, reason="only the CPU build has it")


class Run:
    """A finished `bench run`, with its record."""

    def __init__(self, finished, path):
        self.exit, self.out, self.err = finished.returncode, finished.stdout, finished.stderr
        self.path = path
        self.record = json.loads(path.read_text()) if path.exists() else None
        self.cases = {c["id"]: c for c in self.record["cases"]} if self.record else {}
        self.text = " ".join(self.out.split())  # as if no line had been wrapped

    def verdicts(self, metric="time"):
        return {v["id"]: v for v in self.record["verdicts"] if v["metric"] == metric}

    def findings(self):
        regressed = (v for v in self.record["verdicts"] if v["verdict"] == "regressed")
        return [v for v in regressed if not v.get("explained_by") and not v.get("muted")]

    def rulings(self, metric="time"):
        return {id_.split("=")[-1]: v["verdict"] for id_, v in self.verdicts(metric).items()}

    def evidence(self):
        return {v["evidence"] for v in self.verdicts().values()}


class Bench:
    """Runs bench in a folder, and with a cache, of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.cache = folder.parent / f"{folder.name}-cache"
        self.env = os.environ | {"TRAINBENCH_CACHE": str(self.cache)}
        self.program = BUILD / "bench"
        self.made = 0

    def start(self, *arguments, **options):
        command = [self.program, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=self.env, **pipes | options)

    def __call__(self, *arguments, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate(timeout=900)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def new_path(self, stem):
        self.made += 1
        return self.folder / f"{stem}{self.made}.json"

    def run(self, *arguments, **options):
        path = self.new_path("record")
        return Run(self("run", *arguments, "--out", path, **options), path)

    def worker(self, **script):
        path = self.new_path("script")
        path.write_text(json.dumps(script))
        return f"{PYTHON} {SCRIPTED} {path}"

    def toy(self, *arguments, **script):
        return self.run("--all", "--worker", self.worker(**script), *arguments)

    def accept(self, run, *arguments):
        finished = self("baseline", "save", run.path, *arguments)
        assert finished.returncode == 0, finished.stderr
        return finished


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def toy(bench):
    from toy_project import ToyProject

    return ToyProject(bench)


@pytest.fixture
def sleeper(bench):
    from sleeper import Sleeper

    return Sleeper(bench)


@pytest.fixture
def awkward(bench):
    """A record in which every one of AWKWARD_NAMES has regressed."""
    for name, time in [("old.json", 1), ("new.json", 2)]:
        gbench.write(bench.folder / name, [gbench.row(case, time) for case in AWKWARD_NAMES])
    assert bench("compare", "old.json", "new.json", "--out", "awkward.json").returncode == 1
    return "awkward.json"


def git(folder, *words):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout


def requests(path, op):
    return [line.split() for line in path.read_text().splitlines() if line.split()[1] == op]


def processes_in(folder):
    def works_there(process):
        try:
            return (process / "cwd").readlink() == folder
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if works_there(process)]


def assert_refused(finished, *words):
    """Exit 2 with one message, before any measuring."""
    err = finished.stderr if hasattr(finished, "stderr") else finished.err
    assert (finished.returncode if hasattr(finished, "returncode") else finished.exit) == 2, err
    assert len(err.splitlines()) == 1 and err.startswith("bench: "), err
    for word in words:
        assert word in err
