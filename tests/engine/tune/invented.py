"""Stands in for a script and its agent. It invents its times, so a search takes no clock."""

import json
import os

from trainbench.runtime.config import config

PULLED = config().levers.split(",")
ALLOCATOR = "INVENTED_ALLOCATOR" in os.environ
SECONDS = 0.1 * (0.5 if "fused_optimizer" in PULLED else 1) * (0.4 if ALLOCATOR else 1)
LOSS = 1.02 if ALLOCATOR else 1
LEVERS = [
    {
        "name": "fused_optimizer",
        "edit": "Pass fused=True to Adam.",
        "location": "train.py:11",
        "source": "optimizer = Adam(weights)",
    },
    {"name": "allocator", "edit": "Set a variable.", "variables": {"INVENTED_ALLOCATOR": "1"}},
    {"name": "channels_last", "edit": "Change the layout."},
    {"name": "frozen_objects", "edit": "Call gc.freeze()."},
    {"name": "tf32", "unfit": "the device has no TF32"},
]
SUITE = {
    "name": "script",
    "axes": [{"name": "command", "choices": [config().script]}],
    "scales": {"quick": {"effort": "quick"}},
    "sampling": "stretch",
}
HANDSHAKE = {
    "protocol": 1,
    "environment": {"device": "cpu", "worker": "python"},
    "program": __file__,
    "suites": [SUITE],
    "step": "optimizer",
    "levers": LEVERS,
}

if "channels_last" in PULLED:
    raise RuntimeError("this model needs its layout")

steps = timed = 0
with os.fdopen(4, "w") as replies:
    for line in os.fdopen(3):
        request = json.loads(line)
        steps += request.get("steps", 0)
        timed += request["steps"] if request["op"] == "sample" else 0
        coverage = {"first": 2, "last": 1 + (timed or steps), "mean_seconds": SECONDS}
        training = {"training": {"losses": [LOSS / (1 + step) for step in range(1 + steps)]}}
        reply = {
            "open": {"greeting": HANDSHAKE},
            "prepare": {"prepared": {}},
            "sample": {"sample": {"seconds": SECONDS, "coverage": coverage}},
            "profile": {
                "work": {"ops": 1, "flops": 1, "host_reads": 0},
                "profile": {"seconds": SECONDS, "coverage": coverage},
                **training,
            },
            "release": training,
        }.get(request["op"], {})
        print(json.dumps({"status": "ok"} | reply), file=replies, flush=True)
