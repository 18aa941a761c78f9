"""Other tools' answers to the same question. Each says, by rule, whether the new side fails."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

COMPARE_PY = os.environ.get("COMPARE_PY", "/usr/share/benchmark/compare.py")
Words = list[str]

# TraceML judges only runs that declare which steps count. These are the ones that bench times.
TRACEML_GUARD = """guard:
  schema_version: 1
  workload: {name: train}
  measurement: {start_step: 2, completed_steps: 100}
"""
TRACEML_SLOWER = 4  # its exit code; 3 says that it could not compare


def google_benchmark(old: Words, new: Words, counts: Callable[[str], bool]) -> dict[str, bool]:
    """One run of each, judged by compare.py's U test and by medians 7% apart."""
    flags = ["--benchmark_repetitions=10", "--benchmark_min_time=0.05s"]
    for worker, name in ((old, "old.json"), (new, "new.json")):
        subprocess.run(
            [*worker, *flags, f"--benchmark_out={name}"], capture_output=True, check=True
        )
    compare = [sys.executable, COMPARE_PY, "-d", "diff.json", "benchmarks", "old.json", "new.json"]
    subprocess.run(compare, capture_output=True, check=True)
    fails = {"U test": False, "7% rule": False}
    rows: list[dict[str, Any]] = json.loads(Path("diff.json").read_text())
    for row in rows:
        if not row["utest"] or not counts(row["name"]):
            continue
        before, after = (
            statistics.median(m[side] for m in row["measurements"])
            for side in ("real_time", "real_time_other")
        )
        fails["U test"] |= after > before and row["utest"]["time_pvalue"] < 0.05
        fails["7% rule"] |= after > 1.07 * before
    return fails


def install_traceml() -> None:
    """Beside the same PyTorch that bench's launches use."""
    if not Path("peer/bin/traceml").exists():
        subprocess.run([sys.executable, "-m", "venv", "--system-site-packages", "peer"], check=True)
        subprocess.run(["peer/bin/pip", "install", "-q", "traceml-ai==0.5.0"], check=True)


def traceml(old: Words, new: Words, settings: dict[str, str]) -> dict[str, bool]:
    """One run of each, judged by its regression guard at bench's threshold."""
    # Its launcher is torchrun, which would leave the script one thread.
    threads = {"OMP_NUM_THREADS": str(len(os.sched_getaffinity(0)))}
    variables = threads | os.environ | {"PATH": f"{Path.cwd()}/peer/bin:{os.environ['PATH']}"}
    variables |= settings
    Path("traceml.yaml").write_text(TRACEML_GUARD)
    with tempfile.TemporaryDirectory() as logs:
        for name, (_, script, *arguments) in (("old", old), ("new", new)):
            run = ["peer/bin/traceml", "run", script, "--logs-dir", logs, "--run-name", name]
            run += ["--args", *arguments, "traceml"]
            subprocess.run(run, capture_output=True, check=True, env=variables)
        summaries = [f"{logs}/{name}/final_summary.json" for name in ("old", "new")]
        guard = ["--max-step-time-regression-pct=5", f"--output={logs}/compared"]
        compared = subprocess.run(
            ["peer/bin/traceml", "compare", *summaries, *guard], capture_output=True
        )
    if compared.returncode not in (0, TRACEML_SLOWER):
        sys.exit(f"TraceML could not compare:\n{compared.stdout.decode()}")
    return {"TraceML": compared.returncode == TRACEML_SLOWER}
