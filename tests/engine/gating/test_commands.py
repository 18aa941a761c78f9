"""`bench run --command`: a Google Benchmark program, or any whole process."""

import pytest
from conftest import BUILD, assert_refused, git

PROGRAM = BUILD / "gbench-program"
BRIEFLY = ("--scale", "smoke")  # A sleep that is thirty times as long needs few turns.


def test_each_benchmark_is_a_case_and_only_the_slowed_one_regresses(bench):
    run = bench.run("--command", f"SLOWED=1.1 {PROGRAM}", "--against-command", str(PROGRAM))
    assert run.exit == 1, run.out + run.err
    rulings = {id_: verdict["verdict"] for id_, verdict in run.verdicts().items()}
    assert rulings == {
        "gbench-program/slowed/manual_time": "regressed",
        "gbench-program/odd<a[2], b+>/8/manual_time": "unchanged",
    }
    assert run.cases["gbench-program/skips"]["status"] == "skipped"
    assert "missing" not in run.out
    assert run.verdicts()["gbench-program/slowed/manual_time"]["ratio"] == pytest.approx(1.1)


def test_a_cost_that_short_repetitions_never_reach_is_caught(bench):
    commands = ("--command", f"RARE_COST=1 {PROGRAM}", "--against-command", str(PROGRAM))
    run = bench.run(*commands, "--filter", "slowed")
    assert run.exit == 1
    assert run.verdicts()["gbench-program/slowed/manual_time"]["ratio"] == pytest.approx(3, 0.1)


def test_a_program_is_gated_on_its_baseline(bench):
    bench.accept(bench.run("--command", str(PROGRAM), "--filter", "slowed"))
    assert bench.run("--command", str(PROGRAM), "--filter", "slowed").exit == 0


def test_a_whole_process_is_held_to_its_old_commit_and_changes_no_file(bench):
    job = bench.folder / "job.sh"
    job.write_text("sleep 0.01\necho more >> kept.txt\n")
    (bench.folder / "kept.txt").write_text("kept")
    git(bench.folder, "init", "-q")
    git(bench.folder, "add", ".")
    git(bench.folder, "commit", "-q", "-m", "fast")
    job.write_text(job.read_text().replace("0.01", "0.3"))
    run = bench.run("--command", "sh job.sh", "--against", "HEAD", *BRIEFLY)
    assert (run.exit, run.evidence()) == (1, {"paired"}), run.out + run.err
    assert (bench.folder / "kept.txt").read_text() == "kept"


def test_a_renamed_file_runs_under_its_old_name_and_a_new_one_is_no_evidence(bench):
    def commit(name, text):
        (bench.folder / name).write_text(text)
        git(bench.folder, "add", "-A", "*.sh")
        git(bench.folder, "commit", "-q", "-m", name)

    shared = "".join(f"# line {number} of the job\n" for number in range(9))
    git(bench.folder, "init", "-q")
    commit("old.sh", shared + "sleep 0.01\n")
    (bench.folder / "old.sh").unlink()
    commit("new name.sh", shared + "sleep 0.3\n")
    assert bench.run("--command", "sh 'new name.sh'", "--against", "HEAD~", *BRIEFLY).exit == 1

    commit("other.sh", "sleep 0.01")
    run = bench.run("--command", "sh other.sh", "--against", "HEAD~", *BRIEFLY, "--strict")
    assert run.exit == 3 and "other.sh is newer than commit" in run.text


def test_a_command_that_fails_is_never_a_fast_one(bench):
    run = bench.run("--command", "sh -c 'echo no input; exit 4'", "--against-command", "sleep 0.1")
    [case] = run.cases.values()
    assert run.exit == 3 and "status 4" in case["message"] and "no input" in case["message"]


def test_what_cannot_be_measured_is_refused(bench):
    assert_refused(bench.run("--command", "./not-built"), "not-built", "build it")
    assert_refused(bench.run("--command", str(PROGRAM), "--against-command", "true"), "both")
