"""A worker of protocol 1, as the first release took it. It invents its figures. Never edit it.

Usage: worker.py [CASE=FACTOR ...], where a factor multiplies that case's time.
"""

import json
import os
import sys

SECONDS = {"a": 0.02, "b": 0.04, "c": 0.03, "d": 0.01}
FACTORS = dict(argument.split("=") for argument in sys.argv[1:])
SCALE = {
    "values": {"size": ["8"]},
    "sizes": {"width": "4"},
    "note": "Invented.",
    "launches": 4,
    "window_seconds": 0.05,
    "launch_seconds": 0.15,
}
SUITE = {
    "name": "toy",
    "question": "Is the toy fast?",
    "version": 2,
    "uses_data": True,
    "axes": [
        {"name": "kind", "choices": [*SECONDS, "absent"], "labels": {"b": "deliberately slow"}},
        {"name": "size"},
    ],
    "scales": {"quick": SCALE},
    "contrasts": [
        {
            "case": {"kind": "b"},
            "reference": {"kind": "a"},
            "reported": {"ratio": 2.5, "text": "on an abacus"},
        }
    ],
}


def answer(request):
    op = request["op"]
    if op == "open":
        environment = {"device": "cpu", "worker": "toy", "threads": 1, "abacus": "1.4"}
        program = os.path.abspath(__file__)
        greeting = {"protocol": 1, "environment": environment, "program": program}
        return {"greeting": {**greeting, "suites": [SUITE]}}
    if op == "data":
        return {"data": {"description": "invented", "fingerprint": "1"}}
    kind = request["key"]["axes"]["kind"]
    if kind == "absent":
        return {"status": "skipped", "message": "not on this device"}
    if op == "check":
        return {"checks": [{"name": "sound", "passed": True, "detail": "looked at it"}]}
    if op == "profile":
        return {"work": {"ops": 100, "flops": 1000, "host_reads": 0, "peak_bytes": 2**24}}
    if op == "prepare":
        return {"prepared": {"setup_seconds": 0.5, "first_step_seconds": 0.1, "images": 8}}
    if op == "sample":
        accuracy = {"name": "accuracy", "value": 0.9, "better": "higher", "threshold": 0.02}
        seconds = SECONDS[kind] * float(FACTORS.get(kind, 1))
        return {"sample": {"seconds": seconds, "counters": [accuracy]}}
    return {}


with os.fdopen(3) as requests, os.fdopen(4, "w") as replies:
    for line in requests:
        print(json.dumps({"status": "ok", **answer(json.loads(line))}), file=replies, flush=True)
