"""A run costs its user no file, and leaves no process."""

import re
import subprocess
import time
from pathlib import Path

import pytest
from conftest import assert_refused

WRITERS = {
    "run": lambda toy, record: ["run", "--all", "--worker", toy.command],
    "compare": lambda toy, record: ["compare", record, record],
    "merge": lambda toy, record: ["merge", record],
    "report": lambda toy, record: ["report", record],
    **{
        name: lambda toy, record, name=name: ["export", record, "--format", name]
        for name in ("markdown", "junit", "csv", "gbench", "trace")
    },
}


@pytest.mark.parametrize("writer", WRITERS)
def test_out_replaces_only_an_earlier_output_of_its_own_kind(toy, bench, writer):
    timeline = {"names": ["mm"], "name": [0], "start": [0], "duration": [1]}
    code = f"def amend(op, kind, reply): reply['profile'] = {{'timeline': {timeline}}}"
    record = toy.accept(code).path
    toy.policy({"case": "toy", "threshold": "9%"})
    precious = [toy.root / "toy.py", *toy.root.glob("baselines/**/*.json")]
    precious += [toy.write("README.md", "### Results\n"), toy.write("config.json", "{}")]
    precious += [record] * (writer != "run")
    (toy.root / "link.json").symlink_to(precious[1])
    words = WRITERS[writer](toy, record)
    for path in [*precious, toy.root / "link.json"]:
        before = path.read_bytes()
        assert_refused(bench(*words, "--out", path), "--out")
        assert path.read_bytes() == before
    for _ in range(2):
        assert bench(*words, "--out", "output").returncode == 0


def is_alive(pid):
    return Path(f"/proc/{pid}").exists()


@pytest.mark.parametrize("end", ["by itself", "killed"])
def test_a_daemon_in_its_own_session_does_not_outlive_the_run(toy, bench, end):
    daemon = "os.system('setsid sleep 600 >/dev/null 2>&1 3<&- 4>&- & echo $! >> pids')"
    toy.edit(daemon + "\ntime.sleep(600)" * (end == "killed"))
    pids = toy.write("pids", "")
    process = bench.start("run", "--all", "--worker", toy.command, "--budget", "1ms")
    if end == "killed":
        while not pids.read_text():
            time.sleep(0.01)
        process.kill()
    process.communicate()
    patience = time.monotonic() + (30 if end == "killed" else 0)
    while any(map(is_alive, pids.read_text().split())):
        assert time.monotonic() < patience
        time.sleep(0.01)
    assert pids.read_text()


def test_the_command_that_reproduces_a_regression_can_be_pasted_and_names_no_user(toy, bench):
    home = toy.root.parent
    bench.env |= {"HOME": str(home), "TRAINBENCH_LAUNCHER": str(bench.program)}
    place = ("--baselines", home / "my baselines")
    toy.edit()
    bench.accept(toy.run(), *place)
    toy.edit("SLOWDOWN = 3")
    line = re.search("reproduce: (.*)", toy.run(*place).out)[1]
    assert str(home) not in line
    again = subprocess.run(["bash", "-c", line], cwd=toy.root, env=bench.env, capture_output=True)
    assert again.returncode == 1
