"""A worker whose cases take no time, so that a run of them shows the harness's own.

Usage: instant_worker.py SUITES CASES PROFILE.json, where every case gives that reply to `profile`.
"""

import json
import sys
from pathlib import Path

suites, cases, profile = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]).read_text()
sizes = [str(size + 1) for size in range(cases)]
suite = {
    "question": "What does the harness cost?",
    "axes": [{"name": "size"}],
    "scales": {"quick": {"values": {"size": sizes}}},
}
greeting = {
    "protocol": 1,
    "environment": {"device": "cpu", "worker": "instant", "threads": 1},
    "program": __file__,
    "suites": [{"name": f"suite{number}", **suite} for number in range(suites)],
}
answers = {
    "open": {"greeting": greeting},
    "profile": json.loads(profile),
    "prepare": {"prepared": {}},
    "sample": {"sample": {"seconds": 0.02}},
}

with open(3) as requests, open(4, "w") as replies:
    for line in requests:
        answer = answers.get(json.loads(line)["op"], {})
        print(json.dumps({"status": "ok", **answer}), file=replies, flush=True)
