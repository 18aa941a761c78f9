"""Stands in for a script and its agent, and invents the whole job that job.json describes."""

import json
import os
from pathlib import Path

AGENT = dict(entry.split("=", 1) for entry in os.environ["TRAINBENCH_AGENT"].split("\x1e")[:-1])
EPOCH = 3200  # The job evaluates and saves after this many samples.
USUAL = {"setup": 2, "step": 0.01, "evaluation": 0.5, "checkpoint": 0, "memory": 1e9, "leak": 0}
JOB = USUAL | {"batch": 32, "samples": 4 * EPOCH} | json.loads(Path("job.json").read_text())
if "compile" in AGENT.get("levers", ""):
    JOB |= {"step": JOB["step"] / 2, "warm_up": 10}
LAST = JOB["samples"] // JOB["batch"]
SUITE = {
    "name": "script",
    "axes": [{"name": "command", "choices": [AGENT["script"]]}],
    "scales": {"quick": {"effort": "quick"}},
    "sampling": "stretch",
}
HANDSHAKE = {
    "protocol": 1,
    "environment": {"device": "cpu", "worker": "python"},
    "program": __file__,
    "suites": [SUITE],
    "step": "optimizer",
    "levers": [{"name": "compile", "edit": "Compile the model."}],
}


def segments(steps):
    epochs = steps * JOB["batch"] // EPOCH
    parts = [("setup", 1, JOB["setup"]), ("steps", steps, JOB["step"])]
    parts += [(kind, epochs, JOB[kind]) for kind in ("evaluation", "checkpoint")]
    return [{"kind": k, "count": n, "seconds": n * each} for k, n, each in parts if n * each]


def loop_seconds(steps):
    return sum(segment["seconds"] for segment in segments(steps)[1:])


def sample(before, steps, ended):
    memory, mean = JOB["memory"] + JOB["leak"] * steps, loop_seconds(steps) / steps
    lines = [
        {"segment": s["kind"], "location": f"train.py:{i}", "source": f"{s['kind']}()"}
        | {"seconds": s["seconds"], "bytes": memory * (i == 1)}
        for i, s in enumerate(segments(steps), 1)
    ]
    turn = (loop_seconds(steps) - loop_seconds(before)) / max(steps - before, 1)
    covered = {"first": 2, "last": 1 + steps, "ended": ended}
    return {
        "seconds": turn or mean,
        "coverage": covered | {"mean_seconds": mean, "median_seconds": JOB["step"]},
        "job": {
            "segments": segments(steps),
            "peak_bytes": memory,
            "lines": lines,
            "share": steps / LAST,
        },
    }


timed = 0
with os.fdopen(4, "w") as replies:
    for line in os.fdopen(3):
        request = json.loads(line)
        before, steps = timed, request.get("steps", 0)
        ended = request["op"] == "sample" and timed + steps > LAST
        timed = min(timed + steps, LAST) if request["op"] == "sample" else timed
        covered = {"first": 2, "last": 1 + (steps or 5), "mean_seconds": JOB["step"]}
        training = {"training": {"losses": [1 / (1 + step) for step in range(20)]}}
        reply = {
            "open": {"greeting": HANDSHAKE},
            "prepare": {"prepared": {"first_step_seconds": JOB.get("warm_up", 0)}},
            "sample": {"sample": timed and sample(before, timed, ended)},
            "profile": {
                "work": {"ops": 1, "flops": JOB["batch"], "host_reads": 0},
                "samples": JOB["batch"],
                "profile": {"seconds": JOB["step"], "coverage": covered},
                **training,
            },
            "release": training,
        }.get(request["op"], {})
        print(json.dumps({"status": "ok"} | reply), file=replies, flush=True)
        if ended:
            break
