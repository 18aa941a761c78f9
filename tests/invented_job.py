"""Invented records of a training script that was followed through its job."""

import json

ID = "script/command=train.py"
MIB = 2**20
USUAL = {"setup": 2.0, "steps": 4.0, "evaluation": 0.6, "checkpoint": 0.1, "shutdown": 0.3}
SENTENCE = "evaluation: 200 ms -> 1.9 s each time, train.py:88; the job takes 1.73x"


def side(turns=20, ended=True, memory=300 * MIB, **seconds):
    """Each turn has ten steps. `seconds` replaces the usual time of a segment."""
    seconds, steps = USUAL | seconds, 10 * turns
    mean = (seconds["steps"] + seconds["evaluation"] + seconds["checkpoint"]) / steps
    counts = {"steps": steps, "evaluation": 3, "checkpoint": 3}
    return {
        "status": "ok",
        "key": {"suite": "script", "scale": "quick", "axes": {"command": "train.py"}},
        "seconds": mean,
        "launches": [[mean]] * 4,
        "resident_bytes": memory,
        "residents": [memory] * 4,
        "windows": [[mean] * turns] * 4,
        "turn_steps": [10] * turns,
        "coverage": {"first": 2, "last": steps + 1, "ended": ended, "mean_seconds": mean},
        "segments": [
            {"kind": kind, "count": counts.get(kind, 1), "seconds": time, "launches": [time] * 4}
            for kind, time in seconds.items()
            if ended or kind != "shutdown"
        ],
        "followed": True,
        "resident_curve": [memory * (0.5 + 0.5 * turn / turns) for turn in range(turns)],
    }


def record(case, name=ID, date="2027-01-31T02:00:00Z"):
    environment = {"device": "cpu", "machine": "invented"}
    return {
        "format": 1,
        "date": date,
        "environment": environment,
        "origins": {"o": {"date": date, "environment": environment}},
        "cases": [case | {"id": name, "origin": "o"}],
        "verdicts": [],
    }


def slow_evaluation(name=ID, cause=(SENTENCE,), **head):
    """A paired run in which a longer evaluation has also lengthened the mean step and the job."""
    old = side()
    found = record(side(evaluation=5.7, **head) | {"old": old, "replay": old["launches"]}, name)
    failed = {"id": name, "verdict": "regressed", "evidence": "paired", "cause": list(cause)}
    failed |= {"location": "train.py:88", "reproduce": "bench run --against main"}
    follows = failed | {"explained_by": "evaluation_seconds"}
    failed |= {"metric": "evaluation_seconds", "kind": "figure"}
    return found | {
        "run": {"against": "main", "against_live_code": True, "base_commit": "ab" * 20},
        "verdicts": [
            follows | {"metric": "time", "ratio": 2.09},
            failed | {"ratio": 9.5, "before": 0.6, "after": 5.7},
            follows | {"metric": "job_seconds", "kind": "figure", "ratio": 1.73},
        ],
        "notes": ["Compared with main, in alternation.", "The policy has changed."],
        "outcome": {
            "exit": 1,
            "headline": "FAILED",
            "problems": [f"{name} regressed in evaluation_seconds"],
        },
    }


def write(path, contents):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(contents))
    return path
