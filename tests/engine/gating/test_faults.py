"""Each fault is caused in a real process."""

import json
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import BUILD, assert_refused


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def survivors(log):
    def lives(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
        except OSError:
            return False

    return [line for line in log.read_text().splitlines() if lives(line.split()[0])]


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("crash", "error", "Segmentation fault"),
        ("exit", "error", "status 7"),
        ("hang", "timeout", "--timeout"),
        ("killed", "out_of_memory", "SIGKILL"),
        ("flood_for_ever", "timeout", "ran out of time"),
        ("garbage", "error", "Epoch 1: loss 2.3"),
        ("negative", "error", "above 0"),
        ("endless_line", "error", "64 MiB"),
    ],
)
def test_a_fault_costs_only_its_case_and_shows_the_last_output(bench, fault, status, words):
    log = bench.folder / "log"
    run = bench.toy("--timeout", "3s", faults={"b": fault}, after=2, log=str(log), helper=True)
    case = run.cases["toy/kind=b"]
    assert (run.exit, case["status"], case["seconds"]) == (3, status, None)
    assert words in case["message"] and "the last thing it said" in run.out
    assert [len(run.cases[f"toy/kind={kind}"]["launches"]) for kind in "ac"] == [6, 6]
    assert not survivors(log)


def test_a_worker_that_prints_megabytes_is_measured_as_usual(bench):
    run = bench.toy(faults={"b": "flood"})
    assert run.exit == 0 and len(run.out + run.err) < 5000


def test_cases_that_do_not_fit_together_alternate_by_whole_launches(bench):
    run = bench.toy(faults={"a": "needs_all_memory", "b": "needs_all_memory"})
    assert run.exit == 0
    assert run.record["contrasts"][0]["ratio"] == pytest.approx(2)


def test_running_out_of_memory_is_a_result_where_the_suite_says_so(bench):
    run = bench.toy(faults={"b": "killed"}, suite={"may_run_out_of_memory": True})
    assert (run.exit, run.cases["toy/kind=b"]["status"]) == (0, "out_of_memory")


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_keeps_finished_cases_leaves_no_worker_and_can_be_resumed(bench, sent):
    log, out = bench.folder / "log", bench.folder / "out" / "record.json"
    shared = {"log": str(log), "helper": True, "series": {"c": [1.3, 0.8, 1.25, 0.85]}}
    old = bench.worker(**shared | {"series": {}})
    new = bench.worker(**shared, faults={"c": "hang"}, after=5)
    script = Path(new.split()[-1])
    process = bench.start("run", "--all", "--worker", new, "--against-worker", old, "--out", out)
    wait_until(Path(f"{script}.hanging").exists)
    assert len(survivors(log)) > 2  # one running, one stopped, and their helpers
    process.send_signal(sent)
    process.communicate()
    assert process.returncode == (-sent if sent == signal.SIGKILL else 128 + sent)
    wait_until(lambda: not survivors(log))

    assert list(out.parent.iterdir()) == [out]
    kept = json.loads(out.read_text())
    assert [case["id"] for case in kept["cases"]] == ["toy/kind=a", "toy/kind=b"]
    assert_refused(bench("baseline", "save", out), "unfinished")

    script.write_text(json.dumps(shared | {"series": {}}))
    log.write_text("")
    assert bench("run", "--resume", out).returncode == 0
    record = json.loads(out.read_text())
    assert record["complete"] and record["cases"][0]["launches"] == kept["cases"][0]["launches"]
    begun = kept["pending"][0]["launches"]
    assert begun and record["cases"][2]["launches"][: len(begun)] == begun
    assert len(record["contrasts"]) == 1 and len(record["verdicts"]) == 3 * 5
    assert {line.split()[2] for line in log.read_text().splitlines() if " sample " in line} == {"c"}


def test_resume_refuses_the_record_of_another_run(bench):
    first = bench.toy()
    assert_refused(bench.toy("--resume", first.path, width="2"), "another run")


def test_a_write_that_fails_leaves_the_last_whole_record(bench):
    worker = bench.worker(suites=[f"suite{i}" for i in range(6)])
    whole = bench.run("--all", "--worker", worker)
    limit = whole.path.stat().st_size * 3 // 4
    run = bench.run(
        *["--all", "--worker", worker],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert run.exit == 2 and "--resume" in run.err
    assert 0 < len(run.cases) < 18 and not list(bench.folder.glob(".trainbench*"))
    assert bench("run", "--resume", run.path).returncode == 0
    assert len(json.loads(run.path.read_text())["cases"]) == 18


def test_a_full_disk_moves_the_record_to_another(bench):
    (bench.folder / "disk").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=32k none disk && "$@"', "-"]
    if subprocess.run([*mounted, "true"], cwd=bench.folder, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    worker = bench.worker(suites=[f"suite{i}" for i in range(6)])
    command = [BUILD / "bench", "run", "--all", "--worker", worker, "--out", "disk/record.json"]
    env = bench.env | {"TMPDIR": str(bench.folder)}
    finished = subprocess.run(
        [*mounted, *command], cwd=bench.folder, env=env, capture_output=True, text=True
    )
    assert finished.returncode == 2 and "No space left" in finished.stderr
    [rescued] = bench.folder.glob("trainbench-*.json")
    assert str(rescued) in finished.stderr and json.loads(rescued.read_text())["cases"]
    assert bench("run", "--resume", rescued).returncode == 0


def test_concurrent_runs_and_saves_lose_nothing(bench):
    worker = bench.worker(seconds=dict.fromkeys("abcdefgh", 0.5))
    runs = [
        bench.start("run", "--all", "--worker", worker, "--filter", f"={kind}", "--out", kind)
        for kind in "abcdefgh"
    ]
    assert [run.communicate() and run.returncode for run in runs] == [0] * 8
    saves = [bench.start("baseline", "save", kind) for kind in "abcdefgh"]
    assert [save.communicate() and save.returncode for save in saves] == [0] * 8
    run = bench.run("--all", "--worker", worker)
    assert (len(run.verdicts()), run.evidence()) == (8, {"paired"})
