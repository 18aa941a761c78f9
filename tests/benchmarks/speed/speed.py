"""Each function measures one line of docs/figures.md, with both sides of a ratio in one run."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from big_trace import write_trace
from programs import BUILD, ROOT, Lines, timed
from protection import costs
from waiting import budget, everything, harness, report, script, verdict


def run(words: str) -> Any:
    return json.loads(timed(BUILD / "bench", "run", "--device=cpu", "--json", *words.split())[2])


def contrasts(record: Any) -> Lines:
    for c in record["contrasts"]:
        yield "{case} over {reference}: {ratio:.2f} [{low:.2f}, {high:.2f}]".format(**c)


def frameworks() -> Lines:
    suite = "--suite frameworks --scale full"
    peers = "--axis framework=libtorch,tuned_eager,tuned_compile --axis execution=eager"
    return contrasts(run(f"{suite} --axis work=resnet9,vqvae {peers}"))


def loaders() -> Lines:
    cases = (
        "--axis work=loader,threaded_loader --axis framework=libtorch,eager --axis execution=eager"
    )
    return contrasts(run(f"--suite frameworks --scale full {cases}"))


def glow() -> Lines:
    return contrasts(run("--suite glow --axis batch=16 --axis conv=looped,frozen,batched"))


def ask_worker(op: str, conv: str) -> tuple[float, Any]:
    """One request about Glow at K = 32 and batch 16: the worker's peak memory, and its reply."""
    key = {
        "suite": "glow",
        "scale": "full",
        "axes": {"conv": conv, "batch": "16", "execution": "eager"},
    }
    requests = [{"op": "open", "setup": {"device": "cpu"}}, {"op": op, "key": key}]
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    shell = ("sh", "-c", 'exec "$0" 3<&0 4>&1', BUILD / "bench-worker")
    _, memory, replies, _ = timed(*shell, stdin=lines, TRAINBENCH_PROTOCOL="3,4")
    return memory, json.loads(replies.splitlines()[-1])


def glow_memory() -> Lines:
    plain, reply = ask_worker("prepare", "looped")
    weights_and_gradients = 2 * 4 * reply["prepared"]["parameters"]
    profiled, reply = ask_worker("profile", "looped")
    size = len(json.dumps(reply)) / 1024
    yield f"profiling looped takes {profiled - plain:.0f} MiB more, and gives {size:.0f} KiB"
    batched, autograd = (
        (ask_worker("profile", conv)[1]["work"]["peak_bytes"] - weights_and_gradients) / 2**20
        for conv in ("batched", "autograd")
    )
    yield f"batched over autograd: {batched / autograd:.3f} ({batched:.0f} and {autograd:.0f} MiB)"


def rebuild() -> Lines:
    (ROOT / "suites" / "glow.cpp").touch()
    yield f"after editing one suite: {timed(ROOT / 'ci/build', CCACHE_RECACHE='1')[0]:.1f} s"


def hook() -> Lines:
    """An optimizer that does nothing, with the hook in the midst of a first turn and without it."""
    import torch

    from trainbench.agent.clocks.host import HostClock
    from trainbench.agent.connection import Connection
    from trainbench.agent.frameworks.base import StepSource
    from trainbench.agent.frameworks.pytorch import PyTorch
    from trainbench.agent.session import Session
    from trainbench.runtime.config import config

    class Idle(torch.optim.SGD):
        def step(self, closure: Any = None) -> None:  # type: ignore[override]
            pass

    optimizer, steps = Idle([torch.ones(1)]), 20_000

    def microseconds() -> float:
        start = time.perf_counter()
        for _ in range(steps):
            optimizer.step()
        return (time.perf_counter() - start) / steps * 1e6

    bare = min(microseconds() for _ in range(3))
    session = Session(config(), Connection(0), 0)
    session.step, session.step_thread = "optimizer", (os.getpid(), threading.get_ident())
    session.source = StepSource("optimizer", "", PyTorch(session))
    session.source.framework.record_training({})
    session.setup_seconds, session.window, session.clock = 1, 4 * steps, HostClock()
    yield f"the hook costs {min(microseconds() for _ in range(3)) - bare:.1f} microseconds a step"


def protection() -> Lines:
    return costs(BUILD / "bench")


def write_results(name: str, cases: int) -> str:
    fixed = {"run_type": "iteration", "repetitions": 10, "threads": 1, "iterations": 1000}
    with open(name, "w") as file:  # row by row: a child starts with this process's memory
        file.write('{"benchmarks": [')
        for i in range(10 * cases):
            names = dict.fromkeys(["name", "run_name"], f"case/{i // 10}")
            times = dict.fromkeys(["real_time", "cpu_time"], random.gauss(100, 2))
            row = names | fixed | times | {"repetition_index": i % 10, "time_unit": "ns"}
            file.write("," * (i > 0) + json.dumps(row, indent=2))
        file.write("]}")
    return name


def compare() -> Lines:
    sizes = (1_000, 10_000)
    pairs = [[write_results(f"{side}{n}.json", n) for side in ("old", "new")] for n in sizes]
    rounds = [[timed(BUILD / "bench", "compare", *pair) for pair in pairs] for _ in range(9)]
    for column, unit in enumerate(("s", "MiB")):
        few, many = ([float(each[size][column]) for each in rounds] for size in (0, 1))
        ratio = statistics.median(b / a for a, b in zip(few, many, strict=True))
        yield f"10,000 cases take {statistics.median(many):.3g} {unit}, {ratio:.1f} times 1,000"


def traces() -> Lines:
    """The peer loads the file and gives its busy and idle time. Its import is not counted."""
    subprocess.run([sys.executable, "-m", "venv", "peer"], check=True)
    subprocess.run(
        ["peer/bin/pip", "install", "-q", "HolisticTraceAnalysis==0.5.0", "pandas<3"], check=True
    )
    small, large = (write_trace(Path(f"{size}/trace.json"), size) for size in (50, 500))
    peer = (
        "import time; from hta.trace_analysis import TraceAnalysis; start = time.monotonic()\n"
        f"TraceAnalysis(trace_dir='{large.parent}').get_temporal_breakdown(visualize=False)\n"
        "print(time.monotonic() - start)"
    )
    rounds = [
        [timed(BUILD / "bench", "explain", path) for path in (small, large)] for _ in range(5)
    ]
    ours = statistics.median(many[0] for _, many in rounds)
    growth = statistics.median(many[0] / few[0] for few, many in rounds)
    yield f"500 MB take {ours:.1f} s and {rounds[0][1][1]:.0f} MiB, {growth:.1f} times 50 MB"
    _, memory, printed, _ = timed("peer/bin/python", "-c", peer)  # once, since it takes minutes
    yield f"the peer takes {float(printed.split()[-1]) / ours:.1f} times that, and {memory:.0f} MiB"


def main() -> None:
    # The hook comes last, because importing PyTorch would add to the memory of later children.
    measures = [script, verdict, budget, everything, harness, report, frameworks, loaders, glow]
    measures += [glow_memory, rebuild, compare, traces, protection, hook]
    names = [measure.__name__ for measure in measures]
    if unknown := set(sys.argv[2:]) - set(names):
        sys.exit(f"there is no line {', '.join(unknown)}; choose from {', '.join(names)}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, measure in zip(names, measures, strict=True):
            for line in measure() if name in (sys.argv[2:] or names) else []:
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
