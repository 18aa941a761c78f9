"""A pass must be earned: evidence that is lost, or too thin, never reads as one."""

import json
import shutil

import pytest
from conftest import assert_refused
from toy_project import EARNED, SLOW_A


def on(op, action, kind="a"):
    return f"def amend(op, kind, reply):\n    if (op, kind) == {(op, kind)!r}: {action}"


def launch_by_launch(values, use):
    """Code that takes the next of `values`, as `value`, in each launch that is asked `use`."""
    op, action = use
    return f"""
def amend(op, kind, reply):
    global value
    if (op, kind) != ({op!r}, "a"): return
    if "value" not in globals():
        with open({str(values)!r} + ".taken", "a") as taken:
            taken.write(".")
            value = json.loads(Path({str(values)!r}).read_text())[taken.tell() - 1]
    {action}
"""


def series(toy, values):
    path = toy.root.parent / "values.json"
    path.write_text(json.dumps(values * 100))
    return path


def problems(run):
    return " ".join(run.record["outcome"]["problems"])


def test_identical_code_and_an_added_case_earn_a_pass(toy):
    toy.accept(counter=0.9)
    assert toy.run(*EARNED).exit == 0
    toy.edit(counter=0.9, seconds={"a": 0.02, "b": 0.04, "c": 0.03, "d": 0.01})
    run = toy.run(*EARNED)
    assert (run.exit, run.rulings()["d"]) == (0, "new")


@pytest.mark.parametrize("against", [(), ("--against", "main")], ids=["baseline", "commit"])
@pytest.mark.parametrize(
    ("today", "status", "said"),
    [
        ({"counter": 0.1}, 1, "regressed in accuracy"),
        ({}, 3, "accuracy of toy/kind=a is missing"),
        ({"counter": 0.9, "code": on("profile", "del reply['work']")}, 3, "flops of toy/kind=a"),
        ({"counter": 0.9, "code": on("sample", "reply['status'] = 'invalid'")}, 3, "is invalid"),
        ({"counter": 0.9, "faults": {"a": "skip"}}, 3, "toy/kind=a is missing"),
        (
            {
                "counter": 0.9,
                "suite": {"scales": {"quick": {"time_gated": False, "sizes": {"width": "1"}}}},
            },
            3,
            "time of",
        ),
    ],
    ids=["accuracy falls", "counter gone", "counts gone", "invalid", "skipped", "time not gated"],
)
def test_what_the_reference_held_is_open_until_it_is_judged(toy, against, today, status, said):
    toy.accept(counter=0.9)
    toy.commit()
    toy.edit(**today)
    run = toy.run(*against)
    assert run.exit == status and said in problems(run), run.out


def test_an_old_side_that_crashes_is_named_and_lets_its_fix_pass_unless_evidence_is_demanded(toy):
    toy.edit(faults={"a": "exit"})
    toy.commit()
    toy.edit()
    lenient = toy.run("--against", "main")
    assert lenient.exit == 0 and "the old side failed" in lenient.text
    assert lenient.cases["toy/kind=a"]["old"]["status"] == "error"
    for demand in (["--strict"], ["--require", "stored"]):
        assert toy.run("--against", "main", *demand).exit == 3


def test_a_deleted_suite_is_missed_however_the_worker_is_spelt(toy):
    toy.accept(suites=["toy", "other"])
    toy.edit()
    toy.command = toy.command.replace("toy.py", "./toy.py")
    run = toy.run()
    assert run.exit == 3 and "other/kind=a is missing" in problems(run)


def test_a_mute_on_time_does_not_hide_a_deleted_case_and_one_on_presence_does(toy):
    toy.accept()
    toy.edit(seconds={"a": 0.02, "b": 0.04})
    toy.policy({"case": "toy/kind=c", "metric": "time", "mute": True})
    assert toy.run(*EARNED).exit == 3
    toy.policy({"case": "toy/kind=c", "metric": "presence", "mute": True})
    assert toy.run(*EARNED).exit == 0


def test_a_commit_against_itself_is_pointed_out(toy):
    toy.edit()
    toy.commit()
    run = toy.run("--against", "main")
    assert run.exit == 0 and "both sides are the same code" in run.text
    assert toy.run("--against", "main", "--strict").exit == 3


@pytest.mark.parametrize("source", [(), ("--no-replay",)], ids=["paired", "stored"])
def test_a_case_that_looks_far_slower_is_no_pass_however_short_the_budget(toy, source):
    toy.accept()
    factors = series(toy, [4, 6, 5, 5.5])
    toy.edit(launch_by_launch(factors, ("sample", "reply['sample']['seconds'] *= value")))
    run = toy.run("--budget", "1ms", *source)
    assert run.exit in (1, 3) and "toy/kind=a" in problems(run)
    assert [len(case["launches"]) for case in run.cases.values()][1:] == [1, 1]
    assert toy.run(*source).exit == 1


def test_a_case_that_looks_far_slower_and_stays_undecided_is_no_pass(toy):
    toy.accept()
    factors = series(toy, [1.1, 30, 1.2, 25])
    toy.edit(launch_by_launch(factors, ("sample", "reply['sample']['seconds'] *= value")))
    run = toy.run("--budget", "1ms")
    assert (run.exit, run.rulings()["a"]) == (3, "inconclusive")


@pytest.mark.parametrize("op", ["open", "profile", "sample"])
def test_one_stray_kill_is_forgiven(toy, op):
    kill = "os.path.exists('doom') and (os.remove('doom'), os.kill(os.getpid(), 9))"
    toy.accept(on(op, kill, None if op == "open" else "a"))
    toy.write("doom", "")
    assert toy.run(*EARNED).exit == 0
    assert not (toy.root / "doom").exists()


def test_a_counter_that_varies_between_launches_has_an_interval(toy):
    losses = series(toy, [0.8, 1.0, 0.85, 0.9, 1.1, 0.8, 1.2, 1.1, 0.9, 1.15, 1.05])
    counter = "reply['sample']['counters'] = [dict(name='loss', value=value * {}, better='lower')]"
    toy.accept(launch_by_launch(losses, ("sample", counter.format(1))))
    same = toy.run()
    verdict = same.verdicts("loss")["toy/kind=a"]
    assert same.exit == 0 and verdict["low"] < 1 < verdict["high"]
    toy.edit(launch_by_launch(losses, ("sample", counter.format(3))))
    assert toy.run().exit == 1


def test_a_count_that_varies_by_chance_is_judged_as_noisy(toy):
    reads = series(toy, [10, 14, 9, 12, 15, 8, 11])
    toy.accept(launch_by_launch(reads, ("profile", "reply['work']['host_reads'] = value")))
    run = toy.run("--require", "paired")
    assert run.exit == 0 and run.evidence() == {"paired"}
    toy.edit(launch_by_launch(reads, ("profile", "reply['work']['host_reads'] = 100 + value")))
    assert toy.run().exit == 1


def test_a_merge_keeps_the_doubts_of_a_shard_that_lost_its_baselines(toy, bench):
    toy.accept()
    first = toy.run("--require", "paired", "--shard", "1/2")
    shutil.rmtree(toy.root / "baselines")
    second = toy.run("--require", "paired", "--shard", "2/2")
    assert (first.exit, second.exit) == (0, 3)
    assert bench("merge", first.path, second.path, "--out", "all.json").returncode == 3


def test_a_shard_that_was_killed_still_gives_a_merged_report(toy, bench):
    toy.accept()
    first = toy.run("--shard", "1/2")
    merged = bench("merge", first.path, "never-written.json", "--out", "all.json")
    assert merged.returncode == 3 and "shard 2/2 is missing" in merged.stdout
    assert bench("report", "all.json", "--out", "all.html").returncode == 0
    assert "shard 2/2 is missing" in (toy.root / "all.html").read_text()
    typo = bench("merge", first.path, "x.json", "y.json", "--out", "all.json")
    assert_refused(typo, "x.json")


def test_a_policy_rule_that_matches_nothing_is_pointed_out_even_in_a_part_of_a_run(toy):
    toy.accept()
    toy.policy({"case": "tyo/kind=a", "threshold": "1%"}, {"case": "toy/kind=c", "threshold": "1%"})
    notes = toy.run("--filter", "kind=a").record["notes"]
    assert len(notes) == 1 and "tyo/kind=a matches no case" in notes[0]


def test_a_budget_too_long_for_the_clock_is_refused(toy):
    toy.edit()
    assert_refused(toy.run("--budget", "9999999999999h"), "--budget")


def test_a_run_from_a_subfolder_finds_the_baselines(toy, bench):
    toy.accept()
    toy.commit()
    toy.edit(seconds=SLOW_A)
    bench.folder = toy.write("src/notes.txt", "").parent
    toy.command = toy.command.replace("toy.py", "../toy.py")
    assert toy.run(*EARNED).exit == 1


def test_a_deleted_suite_is_missed_at_a_scale_whose_name_has_a_dash(toy):
    suite = {"scales": {"gpu-big": {"launches": 6}}}
    toy.edit(suite=suite, suites=["toy", "toy-two"])
    toy.bench.accept(toy.run("--scale", "gpu-big"))
    assert toy.run("--scale", "gpu-big").exit == 0
    toy.edit(suite=suite)
    assert toy.run("--scale", "gpu-big").exit == 3


def test_a_policy_that_repeats_a_key_is_refused(toy):
    toy.edit()
    toy.write("baselines/policy.json", '{"rules": [], "rules": []}')
    run = toy.run()
    assert run.exit == 2 and '"rules" twice' in run.err
