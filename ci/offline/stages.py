"""The stages of ci/offline/run, each with its time limit and the line that it must meet.

Usage: stages.py TORCH_FOLDER [STAGE...], from the root of the bundle
"""

import json
import os
import re
import shlex
import signal
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from driver import Driver, Group, Stage

DEVICE = os.environ.get("DEVICE", "cuda")
SCALE = os.environ.get("SCALE", "nightly")
BUILD = Path("build/offline")
RECORDS = BUILD / "kept/records"
BASELINES = BUILD / "kept/baselines"
BENCH = BUILD / "bench"
PYTHON = shlex.quote(sys.executable)
GPT = f"{PYTHON} ci/offline/gpt.py {DEVICE}" + (" --small" if SCALE == "smoke" else "")
CRASH_SECONDS = 120
# A graphed step's time over that of tuned eager PyTorch, and over that of reduce-overhead.
TARGETS = {
    "glow": (0.25, 0.8),
    "glow_256": (0.4, 0.8),
    "resnet9": (0.5, 1),
    "vqvae": (0.5, 1),
    "fast_cifar": (0.7, 1),
}


def suites() -> list[str]:
    sources = "\n".join(path.read_text() for path in sorted(Path("suites").glob("*.cpp")))
    return re.findall(r"^namespace trainbench::(\w+)_suite \{$", sources, re.M)


def record_of(name: str) -> Any:
    return json.loads((RECORDS / f"{name}.json").read_text())


def case_fault(name: str, traced: bool = False) -> str:
    """An exit status of 0 is not enough: cases may be skipped, and a lost trace only warns."""
    cases = record_of(name)["cases"]
    timed = [case for case in cases if case["status"] == "ok"]
    if not timed:
        return "no case was timed"
    for case in cases:
        if case["status"] not in ("ok", "skipped", "out_of_memory"):
            return f"{case['id']} ended as {case['status']}"
        for warning in case.get("warnings", []):
            if "crashed" in warning or (traced and "no trace" in warning):
                return f"{case['id']}: {warning}"
    if untimed := [case["id"] for case in timed if not case.get("seconds")]:
        return f"{untimed[0]} has no time"
    if traced and not any((case.get("profile") or {}).get("device") for case in timed):
        return "no case has a trace of the device"
    return ""


def verdict_fault(name: str, *wanted: str) -> str:
    """A run also exits 0 when it is undecided, and 1 when a check fails."""
    verdicts = [v for v in record_of(name)["verdicts"] if v["metric"] == "time"]
    for verdict in verdicts:
        if verdict["verdict"] not in wanted:
            return f"{verdict['id']} is {verdict['verdict']}"
    return case_fault(name) if verdicts else "no time was judged"


def measure(name: str, options: str, limit: float, **line: Any) -> Stage:
    command = f"{BENCH} run --device {DEVICE} --baselines {BASELINES} --out {RECORDS}/{name}.json"
    return Stage(name, f"{command} {options}", limit, **{"fault": partial(case_fault, name)} | line)


def and_save(stage: Stage) -> Stage:
    save = f"{BENCH} baseline save {RECORDS}/{stage.name}.json --baselines {BASELINES}"
    return replace(stage, command=f"{stage.command} && {save}")


def build(torch: str) -> Stage:
    libraries = Path("build/libraries").resolve()
    options = [
        "-DTRAINBENCH_TESTS=ON",
        f"-DCMAKE_PREFIX_PATH={libraries};{torch}/share/cmake",
        # The wheel has a copy of fmt's headers. The bundle's match its library, and must win.
        f"-DCMAKE_CXX_FLAGS=-isystem {libraries}/include",
        f"-DCMAKE_EXE_LINKER_FLAGS=-L{libraries}/lib -Wl,-rpath,{libraries}/lib",
    ]
    # No CUDA source is compiled, but LibTorch's CMake files insist on an architecture.
    configure = f"TORCH_CUDA_ARCH_LIST=8.0 cmake -S . -B {BUILD} -G Ninja {shlex.join(options)}"
    ninja = f'ninja -C {BUILD} -j "$(nproc)" programs libtorch-tests'
    command = f"{{ [[ -f {BUILD}/build.ninja ]] || {configure}; }} && {ninja}"
    return Stage("build", command, 120, essential=True)


def crashes() -> Group:
    """Their times mean nothing, so they share the card."""
    trace = BUILD / "kept/trace.json.gz"
    commands = {
        "doctor": f"{BENCH} doctor --device {DEVICE}",
        "tests": f"{BUILD}/libtorch-tests --gtest_filter='Cuda.*:Accelerator.*:Graphs.*'",
        "wheel": f"{PYTHON} ci/offline/check_trace.py {BUILD}/bench-worker {DEVICE}",
        "trace": f"{PYTHON} ci/offline/job.py {DEVICE} {trace} && {BENCH} explain {trace}",
    }
    group = [Stage(name, command, CRASH_SECONDS) for name, command in commands.items()]
    graph = shlex.quote(f"{PYTHON} ci/offline/captured.py {DEVICE}")
    group.append(measure("graph", f"--script {graph} --no-baseline", CRASH_SECONDS))
    if DEVICE != "cpu":
        graphs = "--all --scale smoke --axis execution=graph --filter execution=graph --no-baseline"
        group.append(measure("smoke-graphs", f"{graphs} --threads 1", CRASH_SECONDS))
    for suite in suites():
        name, options = f"smoke-{suite}", f"--suite {suite} --scale smoke --threads 1 --no-baseline"
        fault = partial(case_fault, name, traced=DEVICE != "cpu")
        group.append(measure(name, options, CRASH_SECONDS, fault=fault))
    return group


def acceptance() -> list[Stage]:
    """Each limit is longer than its line, so that a miss shows by how much."""
    glow = f"--suite glow --scale {SCALE}"
    # The smoke scale gates only counts.
    gated = {} if SCALE == "smoke" else {"fault": partial(verdict_fault, "glow-gate", "unchanged")}
    against = f"--against-script {shlex.quote(GPT)} --threshold 2%"
    same = partial(verdict_fault, "gpt-same", "unchanged")
    slower = partial(verdict_fault, "gpt-planted", "regressed")
    script = f'--script {shlex.quote(GPT)}" --plant 0.03 --step-seconds $step"'
    planted = measure("gpt-planted", f"{script} {against}", 90, status=1, fault=slower)
    # A run that was stopped at its limit has usually timed its case all the same.
    case = '(r["cases"] or r["pending"])[0]'
    read = f'import json, sys; r = json.load(sys.stdin); print({case}["seconds"])'
    step = f"step=$({PYTHON} -c {shlex.quote(read)} <{RECORDS}/gpt-same.json) || exit 2"
    return [
        and_save(measure("glow", f"{glow} --no-baseline", 80, within=60)),
        measure("glow-gate", glow, 105, within=90, **gated),
        measure("gpt-same", f"--script {shlex.quote(GPT)} {against}", 65, within=45, fault=same),
        replace(planted, command=f"{step}; {planted.command}"),
    ]


def table() -> Stage:
    """Compiled kernels are kept, so a repeat gets further than a call that ran out of time."""
    scale = "smoke --axis work=resnet9,fast_cifar,vqvae,glow" if SCALE == "smoke" else "full"
    options = f"--suite frameworks --scale {scale} --no-baseline"
    return measure(
        "table", options, 530, fault=lambda: case_fault("table") or target_fault("table")
    )


def target_fault(name: str) -> str:
    """A target is met only if the whole interval meets it."""
    if DEVICE == "cpu":
        return ""
    highs = {(c["case"], c["reference"]): c["high"] for c in record_of(name)["contrasts"]}
    missed = []
    for work, limits in TARGETS.items():
        ours = f"frameworks/work={work}/framework=libtorch/execution=graph"
        for rival, limit in zip(("tuned_eager", "reduce_overhead"), limits, strict=True):
            high = highs.get((ours, f"frameworks/work={work}/framework={rival}/execution=eager"))
            if high is None or high > limit:
                found = "not measured" if high is None else f"up to {high:.2f}"
                missed.append(f"{work} over {rival} is {found}, against {limit}")
    return "; ".join(missed)


def usual_groups(torch: str) -> list[Group]:
    others = [
        and_save(measure(suite, f"--suite {suite} --scale {SCALE} --no-baseline --budget 20s", 31))
        for suite in suites()
        if suite not in ("glow", "frameworks")
    ]
    return [[build(torch)], crashes(), *([stage] for stage in [*acceptance(), *others, table()])]


def only_when_named() -> list[Group]:
    size = "--scale smoke" if SCALE == "smoke" else "--scale full --axis batch=256"
    calibrate = f"{BENCH} calibrate --suite input_size --device {DEVICE} --scale {SCALE}"
    return [
        [measure("full-glow", f"--suite glow {size} --no-baseline --budget 1m", 480)],
        [Stage("calibrate", f"{calibrate} --budget 3m --baselines {BASELINES}", 240)],
    ]


def main(torch: str, *names: str) -> int:
    groups = usual_groups(torch)
    if names:
        groups += only_when_named()
        known = [stage.name for group in groups for stage in group]
        if unknown := [name for name in names if name not in known]:
            print(f"no stage is called {unknown[0]}; there are {', '.join(known)}", file=sys.stderr)
            return 2
        groups = [named for group in groups if (named := [s for s in group if s.name in names])]
    factor = float(os.environ.get("LIMIT_FACTOR", 1))
    groups = [[replace(stage, limit=stage.limit * factor) for stage in group] for group in groups]
    os.environ["TRAINBENCH_PYTHON"] = sys.executable
    os.environ["TRAINBENCH_CACHE"] = str(BUILD.resolve() / "cache")
    # An exception, unlike the default action, ends the stages that are running.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    driver = Driver(groups, BUILD, Path(os.environ.get("OUT", "results")))
    return driver.run(float(os.environ.get("LIMIT_SECONDS", 540)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
