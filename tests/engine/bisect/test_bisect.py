import json
import signal
import time

import pytest
from conftest import assert_refused, git

USUAL = {"a": 0.02, "b": 0.04, "c": 0.03}


def head(toy):
    return git(toy.root, "rev-parse", "HEAD").decode().strip()


def commit(toy, code="", **script):
    toy.edit(code, **script)
    toy.write(f"notes/{time.monotonic_ns()}", "")
    toy.commit()
    return head(toy)


def history(toy, length, changes):
    """`changes` maps a commit's number to the worker's script from there on."""
    script, commits = {}, []
    for number in range(length):
        script = changes.get(number, script)
        commits.append(commit(toy, **script))
    return commits


def slower(**factors):
    return {"seconds": {kind: seconds * factors.get(kind, 1) for kind, seconds in USUAL.items()}}


def bisect(toy, *arguments):
    finished = toy.bench("bisect", *arguments, "--json", "--out", toy.bench.new_path("record"))
    assert finished.returncode in (0, 3), finished.stderr
    record = json.loads(finished.stdout)
    assert finished.returncode == (0 if record["culprits"] else 3)
    return record


def since(toy, good):
    return ("--good", good, "--all", "--worker", toy.command)


def named(record):
    return [culprit["commit"] for culprit in record["culprits"]]


def test_it_names_the_commit_and_leaves_the_checkout_alone(toy):
    commits = history(toy, 12, {7: slower(b=1.2)})
    toy.write("toy.py", "an edit in progress")
    state = [git(toy.root, *words) for words in (["status"], ["reflog"], ["worktree", "list"])]
    record = bisect(toy, *since(toy, commits[0]))
    assert named(record) == [commits[7]]
    culprit = record["culprits"][0]
    assert culprit["id"] == "toy/kind=b" and culprit["parent"] == commits[6]
    assert culprit["low"] <= culprit["ratio"] == pytest.approx(1.2)
    assert "uncommitted" in record["bisection"]["notes"][0]
    assert state == [
        git(toy.root, *words) for words in (["status"], ["reflog"], ["worktree", "list"])
    ]


@pytest.mark.parametrize("second", [{"a": 1.2 * 1.3}, {"a": 1.2, "c": 1.3}])
def test_two_culprits_are_both_named_in_one_case_or_in_two(toy, second):
    commits = history(toy, 10, {2: slower(a=1.2), 8: slower(**second)})
    record = bisect(toy, *since(toy, commits[0]))
    assert named(record) == [commits[2], commits[8]]
    assert [culprit["ratio"] for culprit in record["culprits"]] == pytest.approx([1.2, 1.3])


def test_it_follows_a_merge_and_steps_round_a_commit_that_does_not_run(toy):
    good = commit(toy)
    git(toy.root, "checkout", "-qb", "side")
    commit(toy, "raise SystemExit('half done')")
    commit(toy)
    culprit = commit(toy, **slower(a=1.2))
    commit(toy, **slower(a=1.2))
    git(toy.root, "checkout", "-q", "main")
    commit(toy)
    git(toy.root, "merge", "-q", "side", "-m", "merge")
    assert named(bisect(toy, *since(toy, good))) == [culprit]


def test_a_culprit_after_a_broken_commit_shares_the_blame(toy):
    good, _, broken = commit(toy), commit(toy), commit(toy, "raise SystemExit('half done')")
    slow, _ = commit(toy, **slower(a=1.2)), commit(toy, **slower(a=1.2))
    record = bisect(toy, *since(toy, good))
    assert named(record) == [slow] and record["culprits"][0]["untested"] == [broken]
    assert "half done" in " ".join(record["bisection"]["notes"])


def test_a_reverted_commit_is_not_blamed(toy):
    commits = history(toy, 8, {3: slower(a=1.2)})
    git(toy.root, "revert", "--no-edit", commits[3])
    later = history(toy, 3, {1: slower(a=1.2)})
    assert named(bisect(toy, *since(toy, commits[0]))) == [later[1]]


def test_a_commit_that_was_undone_by_hand_is_not_blamed(toy):
    commits = history(toy, 10, {2: slower(a=1.2), 7: {}, 8: slower(a=1.2)})
    assert named(bisect(toy, *since(toy, commits[0]))) == [commits[8]]


def test_a_commit_that_a_merge_threw_away_is_not_blamed(toy):
    good = commit(toy)
    git(toy.root, "checkout", "-qb", "branch")
    history(toy, 6, {1: slower(a=1.2)})
    git(toy.root, "checkout", "-q", "main")
    commit(toy)
    git(toy.root, "merge", "-q", "--strategy=ours", "-m", "Keep main", "branch")
    later = history(toy, 2, {1: slower(a=1.2)})
    assert named(bisect(toy, *since(toy, good))) == [later[1]]


def test_a_file_of_the_command_is_followed_through_a_rename_and_never_lent_once_changed(toy):
    def commit_as(name, text):
        toy.write(name, text)
        toy.commit()
        return head(toy)

    empty = commit_as("README", "")
    fast = commit_as("job.sh", "sleep 0.01")
    slow = commit_as("job.sh", "sleep 0.3")
    git(toy.root, "mv", "job.sh", "run.sh")
    toy.commit()
    briefly = ("--command", "sh run.sh", "--scale", "smoke")
    assert named(bisect(toy, "--good", fast, *briefly)) == [slow]
    commit_as("run.sh", "sleep 0.4")
    refused = toy.bench("bisect", "--good", empty, "--command", "sh run.sh")
    assert_refused(refused, "lacks run.sh", "--good")


def test_an_end_that_does_not_run_is_named(toy):
    commits = history(toy, 3, {0: {"faults": dict.fromkeys(USUAL, "crash")}, 1: {}})
    notes = bisect(toy, *since(toy, commits[0]))["bisection"]["notes"]
    assert any(note.startswith("The good end does not run") for note in notes)


def test_the_merged_record_of_a_sharded_night_can_be_bisected(toy):
    commits = history(toy, 4, {2: slower(c=1.3)})
    shards = [toy.run("--against", commits[0], "--shard", f"{i}/2").path for i in (1, 2)]
    assert toy.bench("merge", *shards, "--out", "record.json").returncode == 1
    assert named(bisect(toy, "record.json")) == [commits[2]]


def test_a_changed_count_is_followed_with_no_timing(toy, tmp_path):
    log, commits = tmp_path / "log", []
    for number in range(9):
        work = {"host_reads": 3 if number >= 4 else 0}
        commits.append(commit(toy, work=work, log=str(log), name=f"commit{number}"))
    record = bisect(toy, *since(toy, commits[0]))
    assert named(record) == [commits[4]]
    assert record["culprits"][0]["cause"][0] == "host_reads: 0 -> 3"
    timed = {line.split()[-1] for line in log.read_text().splitlines() if " sample " in line}
    assert timed == {"commit0", "commit8"}


def test_a_failed_record_names_the_case_and_both_commits(toy):
    commit(toy)
    toy.bench.accept(toy.run())
    commits = history(toy, 6, {3: slower(c=1.3)})
    failed = toy.run()
    commit(toy)  # mended since
    record = bisect(toy, failed.path)
    assert named(record) == [commits[3]] and [c["id"] for c in record["cases"]] == ["toy/kind=c"]

    for verdict in failed.record["verdicts"]:  # as the first release wrote it
        verdict.pop("reference_commit", None)
    failed.path.write_text(json.dumps(failed.record))
    assert named(bisect(toy, failed.path)) == [commits[3]]


def test_ends_that_are_the_same_today_point_at_what_else_changed(toy):
    code = 'script["environment"] = {"libtorch": os.environ.get("RELEASE", "2.10.0")}'
    good = commit(toy, code)
    toy.bench.accept(toy.run())
    commit(toy, code)
    toy.bench.env["RELEASE"] = "2.11.0"
    found = bisect(toy, *since(toy, good))["bisection"]
    assert "no commit is to blame" in found["headline"]
    assert "libtorch: 2.10.0 -> 2.11.0" in found["notes"][0]


def test_it_goes_on_after_an_interruption_without_measuring_again(toy, tmp_path):
    log, pause = tmp_path / "log", tmp_path / "pause"
    pause.touch()
    wait = f"while os.path.exists('{pause}'): open('{log}', 'a').write('waits'); time.sleep(0.1)"
    commits = [
        commit(
            toy,
            wait if number == 5 else "",
            log=str(log),
            name=f"commit{number}",
            **slower(a=1.2 if number >= 6 else 1),
        )
        for number in range(17)
    ]
    first = toy.bench.start("bisect", *since(toy, commits[0]))
    while not (log.exists() and "waits" in log.read_text()):
        assert first.poll() is None
        time.sleep(0.05)
    first.send_signal(signal.SIGINT)
    assert "same command goes on" in first.communicate()[1] and first.returncode == 130
    pause.unlink()
    assert "commit8" in log.read_text()
    log.unlink()
    assert named(bisect(toy, *since(toy, commits[0]))) == [commits[6]]
    assert "commit8" not in log.read_text() and "commit16" not in log.read_text()


def test_the_answer_is_in_the_terminal_the_summary_and_the_report(toy):
    good = commit(toy)
    toy.edit(**slower(a=1.5))
    git(toy.root, "commit", "-qam", "Add <b>bold</b> @ideas")
    printed = toy.bench("bisect", *since(toy, good), "--out", "record.json").stdout
    summary = toy.bench("export", "record.json", "--format", "markdown").stdout
    assert toy.bench("report", "record.json", "--out", "report.html").returncode == 0
    page = (toy.root / "report.html").read_text()
    for text in (printed, summary, page):
        assert f"Commit {head(toy)[:12]} caused the regression" in text and "1.50x" in text
    assert "<b>bold" not in summary + page and "@ideas" not in summary


def test_what_cannot_be_bisected_is_refused_with_a_remedy(toy):
    toy.edit()
    assert_refused(toy.bench("bisect", *since(toy, "HEAD")), "git repository")
    commit(toy)
    assert_refused(toy.bench("bisect", "--all"), "--good REV")
    assert_refused(toy.bench("bisect", *since(toy, "HEAD")), "earlier --good")
    assert_refused(toy.bench("bisect", *since(toy, "nonesuch")), "no revision 'nonesuch'")
    assert_refused(toy.bench("bisect", toy.run().path), "nothing regressed")
    toy.edit(**slower(a=2))
    assert_refused(toy.bench("bisect", toy.run("--against", "HEAD").path), "in those changes")
