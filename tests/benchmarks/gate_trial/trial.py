"""Runs the gate, and other tools, on live workloads whose true ratio is known."""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import rivals

CASES = ["dense", "per_group", "network", "small"]
STORED_LAG = 10  # a stored run's baseline is this many such runs old, so that drift has time to act
# `bench` gives a script these by itself, so the other tool gets them too.
STEADY_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


@dataclass
class Trial:
    kind: str
    number: int
    units: int = 10  # of work in a step of the new side; the old side does 10
    only: str | None = None  # the one case whose verdict counts, so four are not four chances
    script: str | None = None  # the new side's argument to train.py
    other_build: bool = False
    busy: bool = False

    def counts(self, name: str) -> bool:
        return self.only is None or f"workload={self.only}/copy=1/" in name + "/"


@dataclass
class Result:
    kind: str
    number: int
    busy: bool
    exit: int
    seconds: float
    verdicts: list[str]  # on time, for the cases that count
    launches: list[int]
    rivals: dict[str, bool] = field(default_factory=dict)  # whether each rule failed the run
    rival_seconds: float = 0

    def row(self) -> str:
        return self.kind + ", busy neighbour" * self.busy


def plan() -> Iterator[Trial]:
    """The kinds are interleaved, so that each meets the machine in all its moods."""
    yield Trial("baseline", -1)
    for i in range(100):
        yield Trial("identical", i, other_build=i % 2 == 1, busy=i % 3 == 2)
        if i % 5 < 3:
            number = 3 * (i // 5) + i % 5
            yield Trial("ten_percent", number, 11, CASES[number % 4], busy=number % 3 == 2)
            yield Trial("stored", number)
        if i % 5 == 4:
            yield Trial("stored_3x", i // 5, 30, CASES[i // 5 % 4])
        if i % 5 == 0:
            yield Trial("script_identical", i // 5, script="steady", busy=i // 5 % 3 == 2)
            yield Trial("script_ten_percent", i // 5, script="slower")
        if i % 10 == 5:
            yield Trial("one_in_sixty", i // 10, 11, CASES[i // 10 % 4])
        if i % 50 == 7:
            yield Trial("script_periodic", i // 50, script="periodic")
            yield Trial("script_late", i // 50, script="late")


def keep_one_core_busy(parent: int) -> None:
    """In random bursts, for a third of the time."""
    while os.getppid() == parent:
        until = time.monotonic() + random.expovariate(1 / 0.3)
        while time.monotonic() < until:
            pass
        time.sleep(random.expovariate(1 / 0.6))


@contextmanager
def neighbour(busy: bool) -> Iterator[None]:
    if not busy:
        yield
        return
    process = multiprocessing.Process(target=keep_one_core_busy, args=(os.getpid(),))
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def sides(trial: Trial) -> tuple[list[str], list[str]]:
    """The old side and the new. Workers start through env, so that they differ in nothing else."""
    if trial.script:
        return [sys.executable, "train.py", "steady"], [sys.executable, "train.py", trial.script]
    old = "./copy-worker" if trial.other_build else "./trial-worker"
    only = [f"TRIAL_ONLY={trial.only}"] if trial.kind == "one_in_sixty" else []
    return (
        ["env", *only, "TRIAL_UNITS=10", old],
        ["env", *only, f"TRIAL_UNITS={trial.units}", "./trial-worker"],
    )


def options_for(trial: Trial) -> tuple[list[str], str]:
    """With the record that the run is to write."""
    old, new = (" ".join(words) for words in sides(trial))
    if trial.script:
        return ["--script", new, "--against-script", old], "latest.json"
    worker = ["--suite", "trial", "--worker", new]
    if trial.kind == "baseline":
        return [*worker, "--no-baseline"], "stored-1.json"
    if trial.kind.startswith("stored"):
        position = trial.number if trial.kind == "stored" else 3 * trial.number + 3
        baseline = f"stored{max(position - STORED_LAG, -1)}.json"
        out = f"stored{trial.number}.json" if trial.kind == "stored" else "latest.json"
        return [*worker, "--no-replay", "--baseline", baseline], out
    if trial.kind == "one_in_sixty":
        worker += ["--axis", "copy=" + ",".join(str(copy) for copy in range(1, 16))]
    return [*worker, "--against-worker", old], "latest.json"


def run_bench(trial: Trial) -> Result:
    options, out = options_for(trial)
    start = time.monotonic()
    finished = subprocess.run(
        ["./bench", "run", *options, "--out", out],
        capture_output=True,
        text=True,
    )
    seconds = time.monotonic() - start
    if finished.returncode not in (0, 1, 3):
        sys.exit(f"{trial} did not run:\n{finished.stdout}{finished.stderr}")
    record = json.loads(Path(out).read_text())
    on_time = [v for v in record["verdicts"] if v["metric"] == "time" and trial.counts(v["id"])]
    return Result(
        trial.kind,
        trial.number,
        trial.busy,
        finished.returncode,
        seconds,
        [verdict["verdict"] for verdict in on_time],
        [len(case["launches"]) for case in record["cases"]],
    )


def run_rivals(trial: Trial, result: Result) -> None:
    if trial.script:
        rivals.install_traceml()
    start = time.monotonic()
    if trial.script:
        result.rivals = rivals.traceml(*sides(trial), STEADY_MALLOC)
    elif trial.kind in ("identical", "ten_percent"):
        result.rivals = rivals.google_benchmark(*sides(trial), trial.counts)
    result.rival_seconds = time.monotonic() - start


def summarise(results: list[Result]) -> None:
    print("| Runs | Of | bench fails | Inconclusive, unchanged cases | Median time | ", end="")
    print("Others fail | Their median time |\n" + "|---" * 7 + "|")
    for row in sorted({r.row() for r in results} - {"baseline"}):
        runs = [r for r in results if r.row() == row]
        verdicts = [verdict for r in runs for verdict in r.verdicts]
        # Counts alone would catch planted work, so there only the verdict on time is credited.
        planted = runs[0].kind not in ("identical", "stored", "script_identical")
        cells = [
            row,
            len(runs),
            sum("regressed" in r.verdicts if planted else r.exit != 0 for r in runs),
            f"{verdicts.count('inconclusive')}, {verdicts.count('unchanged')} of {len(verdicts)}",
            f"{statistics.median(r.seconds for r in runs):.1f} s",
        ]
        if runs := [r for r in runs if r.rivals]:
            fails = (f"{n} {sum(r.rivals[n] for r in runs)} of {len(runs)}" for n in runs[0].rivals)
            cells.append(", ".join(fails))
            cells.append(f"{statistics.median(r.rival_seconds for r in runs):.1f} s")
        print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds bench, trial-worker and copy-worker")
    parser.add_argument("--runs", type=int, help="stop after this many; 0 only prints the figures")
    parser.add_argument("--kind", action="append", help="only trials of this kind; repeatable")
    parser.add_argument("--rival-runs", type=int, default=100, help="of each kind, at most")
    options = parser.parse_args()
    os.chdir(options.folder)
    log = Path("results.jsonl")
    log.touch()
    results = [Result(**json.loads(line)) for line in log.read_text().splitlines()]
    done = {(result.kind, result.number) for result in results}
    remaining = [trial for trial in plan() if (trial.kind, trial.number) not in done]
    remaining = [trial for trial in remaining if not options.kind or trial.kind in options.kind]
    for trial in remaining[: options.runs]:
        with neighbour(trial.busy):
            result = run_bench(trial)
            if trial.number < options.rival_runs:
                run_rivals(trial, result)
        results.append(result)
        with log.open("a") as file:
            file.write(json.dumps(asdict(result)) + "\n")
        print(result, file=sys.stderr)
    summarise(results)


if __name__ == "__main__":
    main()
