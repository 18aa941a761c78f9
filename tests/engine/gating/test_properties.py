"""Seeded searches for a run that passes when it should not."""

import json
import random
import shutil

import pytest
from toy_project import EARNED

WHOLE = {"counter": 0.9, "checks": {kind: [True, False] for kind in "abc"}}
SCALE = "reply['greeting']['suites'][0]['scales']['quick']"
# The request whose replies are spoilt, and how. Each lasts: it happens in every launch.
SPOILERS = [
    *((op, f"reply['status'] = {status!r}") for op in ("check", "profile", "prepare", "sample")
      for status in ("skipped", "invalid", "error", "out_of_memory")),
    *((op, action) for op in ("check", "profile", "prepare", "sample", "release")
      for action in ("os._exit(0)", "os.kill(os.getpid(), 9)")),
    ("check", "del reply['checks']"),
    ("check", "reply['checks'][0]['passed'] = False"),
    ("check", "reply['checks'][0]['name'] = 'renamed'"),
    ("check", "reply['checks'][0].update(passed=False, expected_to_fail=True)"),
    ("profile", "del reply['work']"),
    ("profile", "reply['work'] = {}"),
    ("profile", "del reply['work']['ops']"),
    ("profile", "del reply['work']['peak_bytes']"),
    ("profile", "reply['work']['flops'] = float('nan')"),
    ("prepare", "del reply['prepared']"),
    ("sample", "del reply['sample']"),
    ("sample", "reply['sample']['seconds'] = 0"),
    ("sample", "reply['sample']['seconds'] = None"),
    ("sample", "reply['sample']['seconds'] = float('inf')"),
    ("sample", "del reply['sample']['counters']"),
    ("sample", "reply['sample']['counters'][0]['name'] = 'renamed'"),
    ("sample", "reply['sample']['counters'][0]['value'] = float('nan')"),
    ("sample", "reply['sample']['counters'][0]['value'] = None"),
    ("sample", "reply['sample']['counters'][0].update(value=0.1, better='lower')"),
    ("sample", "reply['sample']['counters'][0].update(value=0.1, better='neither')"),
    ("sample", "reply['sample']['counters'][0].update(value=0.1, threshold=10)"),
    ("open", f"{SCALE}['time_gated'] = False"),
    ("open", f"{SCALE}['sizes'] = {{'width': '2'}}"),
    ("open", f"{SCALE}['omit'] = [{{'kind': 'c'}}]"),
    ("open", "reply['greeting']['suites'][0]['version'] = 2"),
    ("open", "reply['greeting']['suites'][0]['name'] = 'renamed'"),
    ("open", "reply['greeting']['suites'][0]['axes'][0]['choices'].pop()"),
]  # fmt: skip


def spoiling(chosen):
    lines = [
        f"    if op == {op!r} and kind in (None, {kind!r}): {how}; return"
        for op, how, kind in chosen
    ]
    return "\n".join(["def amend(op, kind, reply):", *lines])


@pytest.mark.parametrize("source", [(), ("--no-replay",), ("--against", "main")], ids=str)
def test_no_spoilt_evidence_passes_under_strict(toy, source):
    chance = random.Random(str(source))
    toy.accept(**WHOLE)
    toy.commit()
    toy.edit("# harmless", **WHOLE)
    assert toy.run("--strict", *source).exit == 0
    picks = [[spoiler] for spoiler in SPOILERS] + [chance.sample(SPOILERS, 3) for _ in range(8)]
    for pick in picks:
        chosen = [(op, how, chance.choice("abc")) for op, how in pick]
        toy.edit(spoiling(chosen), **WHOLE)
        assert toy.run("--strict", "--budget", "1ms", *source).exit != 0, chosen


def test_no_spoilt_old_side_passes_under_strict(toy):
    chance = random.Random(1)
    failing = [s for s in SPOILERS if "os." in s[1] or "'error'" in s[1] or "'invalid'" in s[1]]
    for op, how in failing:
        toy.edit(spoiling([(op, how, chance.choice("abc"))]), **WHOLE)
        toy.commit()
        toy.edit(**WHOLE)
        assert toy.run("--strict", "--budget", "1ms", "--against", "main").exit == 3, (op, how)


def test_a_merge_is_never_better_than_its_worst_shard(toy, bench):
    whole = WHOLE | {"suite": {"contrasts": []}}
    toy.accept(**whole)
    mishaps = """
mishap = os.environ.get("MISHAP")
SLOWDOWN = 3 if mishap == "slow" else 1
if mishap == "no counter": del script["counter"]
if mishap in ("exit", "skip"): script["faults"] = dict.fromkeys("abc", mishap)
"""
    toy.edit(mishaps, **whole)
    shards = {}
    for mishap in ("none", "slow", "no counter", "exit", "skip", "unfinished", "no baselines"):
        bench.env["MISHAP"] = mishap
        if mishap == "no baselines":
            shutil.rmtree(toy.root / "baselines")
        for number in (1, 2, 3):
            run = toy.run(*EARNED, "--budget", "1ms", "--shard", f"{number}/3")
            if mishap == "unfinished":
                cut = {
                    "complete": False,
                    "pending": run.record["cases"],
                    "cases": [],
                    "verdicts": [],
                }
                run.path.write_text(json.dumps(run.record | cut | {"outcome": None}))
            shards.setdefault(number, []).append(
                (run.path, 3 if mishap == "unfinished" else run.exit)
            )
    assert {status for _, status in shards[1]} == {0, 1, 3}

    severity = [0, 3, 1].index
    chance = random.Random(2)
    for _ in range(150):
        chosen = [
            options[0] if chance.random() < 0.5 else chance.choice(options)
            for options in shards.values()
        ]
        given = chance.sample(chosen, chance.choice([3, 3, 3, 2]))
        worst = max([status for _, status in given] + [3] * (len(given) < 3), key=severity)
        merged = bench("merge", *(path for path, _ in given), "--out", "all.json")
        assert merged.returncode == worst, (given, merged.stdout, merged.stderr)
