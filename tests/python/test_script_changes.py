"""What bench says about a changed script, beyond its time."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from conftest import assert_refused, git

CHANGES = Path(__file__).parent / "scripts" / "changes.py"
BRIEF = ("--steps", 10, "--threshold", "900%")  # No time here should decide a verdict.


def script(*changes):
    return " ".join([sys.executable, "changes.py", *changes])


@pytest.fixture(autouse=True)
def project(bench):
    shutil.copy(CHANGES, bench.folder)


def against_plain(bench, change, *arguments):
    return bench.run("--script", script(change), "--against-script", script(), *BRIEF, *arguments)


def test_a_stray_detach_is_said_beside_the_verdict_and_drawn(bench):
    run = against_plain(bench, "detached")
    [training] = run.record["training"]
    assert (run.exit, training["same"]) == (0, False)
    assert "from step 1, no gradient reaches trunk;" in training["message"]
    assert "trains differently" in run.record["outcome"]["headline"]
    assert bench("report", run.path, "--out", "page.html").returncode == 0
    assert "Loss, for command=changes.py_detached" in (bench.folder / "page.html").read_text()


@pytest.mark.parametrize(
    ("change", "same", "status", "words"),
    [
        ("fused accumulated", True, 0, "the losses of 11 steps agree"),
        ("decay", False, 1, "from step 1"),
        ("late", False, 1, "from step 8"),
        ("unseeded", None, 3, "does not repeat"),
    ],
)
def test_same_training_fails_on_a_change_and_not_on_rounding(bench, change, same, status, words):
    (bench.folder / "baselines").mkdir()
    rules = [{"case": "script", "metric": m, "mute": True, "reason": "r"} for m in ("ops", "time")]
    (bench.folder / "baselines/policy.json").write_text(json.dumps({"rules": rules}))
    run = against_plain(bench, change, "--same-training")
    [training] = run.record["training"]
    assert (run.exit, training["same"]) == (status, same), run.out
    assert words in training["message"]


def test_a_loss_that_stays_nan_is_invalid(bench):
    run = bench.run("--script", script("nan"), *BRIEF)
    [case] = run.cases.values()
    assert (run.exit, case["status"]) == (3, "invalid") and "from step 4" in case["message"]
    explained = bench("explain", "--script", script("nan"), "--steps", 10).stdout
    assert "invalid" in explained and "not finite" in explained


def test_a_script_that_ends_early_does_not_pass_on_its_baseline(bench):
    bench.accept(bench.run("--script", script(), "--name", "mine", *BRIEF))
    run = bench.run("--script", script("short"), "--name", "mine")
    assert run.exit == 3 and "covering 2 of the 10 steps" in run.text


def test_a_log_line_and_an_evaluation_among_the_counted_steps_pass_with_a_note(bench):
    run = against_plain(bench, "logged evaluates")
    [reads] = run.verdicts("host_reads").values()
    assert run.exit == 0 and "a few new host reads" in reads["note"]
    assert run.record["training"][0]["same"] is True
    [case] = run.cases.values()
    assert case["counted"] == {"first": 12, "steps": 5}
    assert case["work"]["flops"] == case["old"]["work"]["flops"]


def test_each_script_and_each_value_of_an_axis_is_a_case(bench):
    # A transform that is a module must not be taken for the model, which would give one sample.
    scripts = ("--script", script("{batch}"), "--script", script("fused", "transformed"))
    run = bench.run(*scripts, "--axis", "batch=4,32", *BRIEF)
    first, larger, fused = run.cases
    assert (run.exit, first) == (0, "script/command=changes.py_BATCH/batch=4")
    assert [case["samples"] for case in run.cases.values()] == [4, 32, 16]
    assert [(c["case"], c["reference"]) for c in run.record["contrasts"]] == [
        (larger, first),
        (fused, first),
    ]
    assert "slower a step, and more samples a second" in run.text
    assert bench("report", run.path, "--out", "page.html").returncode == 0
    assert "Samples a second as batch grows" in (bench.folder / "page.html").read_text()


def test_leading_variables_make_cases_and_their_values_are_never_stored(bench):
    scripts = [f"BATCH={batch} TOKEN='hunter 2' {script()}" for batch in (4, 8)]
    run = bench.run("--script", scripts[0], f"--script={scripts[1]}", *BRIEF)
    assert [case["samples"] for case in run.cases.values()] == [4, 8]
    assert "hunter" not in run.path.read_text() + run.out + run.err
    assert_refused(bench("run", "--resume", run.path), "BATCH")


def test_a_baseline_whose_id_left_the_variables_out_is_still_found(bench):
    run = bench.run("--script", f"BATCH=4 {script()}", *BRIEF)
    [case], [origin] = run.record["cases"], run.record["origins"].values()
    case["id"] = "script/command=changes.py"
    origin["command"] = f"env BATCH=4 {script()}"
    run.path.write_text(json.dumps(run.record | {"verdicts": [], "findings": []}))
    bench.accept(run)
    run = bench.run("--script", f"BATCH=4 {script()}", "--script", f"BATCH=8 {script()}", *BRIEF)
    assert [verdict["evidence"] for verdict in run.verdicts().values()] == ["stored", "none"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--script", script(), "--axis", "batch=4"], "none has that"),
        (["--script", script("{batch}")], "no axis fills it"),
        (["--script", script("{batch}"), "--axis", "batch=4,"], "empty value"),
        (["--script", script(), "--script", script("4"), "--name", "one"], "one --name for each"),
        (["--script", script("{a}"), "--axis", "a=" + ",".join(map(str, range(200)))], "at most"),
    ],
)
def test_variants_that_make_no_sense_are_refused(bench, arguments, words):
    assert_refused(bench.run(*arguments), words)


def test_the_old_commit_finds_what_git_ignores(bench):
    shared = bench.folder / "shared.txt"
    bench.folder /= "project"
    reads = "import local_settings, pathlib, shutil; shutil.rmtree('out')\n"
    reads += "for name in ('data/a.txt', 'raw/b.txt', '.env', '../shared.txt'): open(name)\n"
    files = dict.fromkeys(
        ["data/a.txt", "raw/b.txt", "raw/.keep", ".env", "local_settings.py", "out/c"], ""
    )
    files |= {
        ".gitignore": "data/\nout/\nraw/*.txt\n.env\nlocal_*\n",
        "changes.py": reads + CHANGES.read_text(),
    }
    for name, text in files.items():
        (bench.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (bench.folder / name).write_text(text)
    shared.touch()
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "first"]):
        git(bench.folder, *words)
    run = bench.run("--script", script(), "--against", "main", *BRIEF)
    assert (run.exit, run.evidence()) == (0, {"paired"}), run.err + run.out
    assert (bench.folder / "out/c").exists()
