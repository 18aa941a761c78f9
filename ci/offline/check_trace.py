"""Checks that a worker takes a trace, survives it, and removes its scratch folder.

It speaks the protocol itself, because `bench` asks for no trace on a CPU. It needs only Python's
standard library, because a host with no network may have no pytest.
Usage: check_trace.py WORKER [DEVICE]
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

STEPS = 2
# The shell moves the pipes to descriptors 3 and 4, which subprocess has no way to name.
LAUNCHER = ["sh", "-c", 'exec "$0" 3<&0 4>&1 </dev/null >&2']


def ask(worker: subprocess.Popen[str], op: str, **fields: Any) -> Any:
    assert worker.stdin and worker.stdout
    print(json.dumps({"op": op, **fields}), file=worker.stdin, flush=True)
    line = worker.stdout.readline()
    if not line:
        sys.exit(f"the worker ended with status {worker.wait()} during `{op}`")
    reply = json.loads(line)
    if reply["status"] != "ok":
        sys.exit(f"the worker answered `{op}` with {line}")
    return reply


def first_case(suite: Any) -> dict[str, Any]:
    values = suite["scales"]["smoke"].get("values", {})
    axes = {a["name"]: (values.get(a["name"]) or a["choices"])[0] for a in suite["axes"]}
    return {"suite": suite["name"], "scale": "smoke", "axes": axes}


def main(program: str, device: str = "cpu") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        variables = os.environ | {"TRAINBENCH_PROTOCOL": "3,4", "TMPDIR": scratch}
        pipe = subprocess.PIPE
        command = [*LAUNCHER, program]
        with subprocess.Popen(command, env=variables, stdin=pipe, stdout=pipe, text=True) as worker:
            greeting = ask(worker, "open", setup={"device": device, "threads": 1})["greeting"]
            key = first_case(greeting["suites"][0])
            reply = ask(worker, "trace", key=key, steps=STEPS)
            if not reply.get("trace"):
                sys.exit(f"the worker took no trace: {reply}")
            events = json.loads(Path(reply["trace"]).read_text())["traceEvents"]
            left = [path.name for path in Path(scratch).glob("trainbench-*")]
    steps = [e for e in events if (e.get("cat"), e["name"]) == ("user_annotation", "ProfilerStep")]
    if len(steps) != STEPS:
        sys.exit(f"the trace holds {len(steps)} steps, and {STEPS} were asked for")
    if left:
        sys.exit(f"the worker left its scratch folder behind: {left}")
    if worker.returncode != 0:
        sys.exit(f"the worker ended with status {worker.returncode}")
    release = greeting["environment"]["libtorch"]
    print(f"LibTorch {release} traced {len(events)} events, and the scratch folder is gone.")


if __name__ == "__main__":
    main(*sys.argv[1:])
