"""What the old side runs when the project file has changed."""

import json

from conftest import git
from toy_project import SLOW_A

BRIEFLY = ("--scale", "smoke")  # A sleep that is fifteen times as long needs few turns.


def commit(toy, text):
    toy.write("trainbench.toml", text)
    toy.commit()


def test_an_old_commit_runs_the_command_that_its_own_project_file_gave(toy):
    def jobs(**commands):
        lines = [f"jobs.{name}.command = '{command}'" for name, command in commands.items()]
        commit(toy, "\n".join(lines))

    toy.write("wait.sh", "sleep $1")
    jobs(wait="sh wait.sh 0.02")
    jobs(wait="sh wait.sh 0.3")
    assert toy.bench.run("--against", "HEAD~", *BRIEFLY).exit == 1

    toy.write("new.sh", "sleep 0.02")
    jobs(wait="sh wait.sh 0.3", new="sh new.sh")
    run = toy.bench.run("--against", "HEAD~", "--job", "new", *BRIEFLY)
    assert run.exit == 0 and "Not gated" in run.text and "neither this job nor new.sh" in run.text


def test_an_old_commit_runs_the_worker_that_its_own_project_file_gave(toy):
    toy.edit(seconds=SLOW_A)
    toy.write("slow.py", (toy.root / "toy.py").read_text())
    toy.edit()
    commit(toy, f"jobs.toy.worker = '{toy.command}'")
    commit(toy, f"jobs.toy.worker = '{toy.command.replace('toy.py', 'slow.py')}'")
    assert toy.bench.run("--against", "HEAD~").rulings()["a"] == "regressed"


def test_an_old_commit_is_built_as_its_own_project_file_said(toy):
    job = "[jobs.wait]\ncommand = 'sh build/wait.sh'\nbuild = '{}'"
    build = "mkdir -p build; echo sleep {} > build/wait.sh"
    toy.write(".gitignore", "build/\nrecord*.json")
    commit(toy, job.format(build.format(0.02)))
    commit(toy, job.format(build.format(0.3)))
    toy.write("build/wait.sh", "sleep 0.3")
    assert toy.bench.run("--against", "HEAD~", *BRIEFLY).exit == 1


def test_a_baseline_is_replayed_after_its_jobs_command_has_changed(toy):
    toy.write("wait.sh", "sleep $1")
    commit(toy, "jobs.wait.command = 'sh wait.sh 0.02'")
    toy.bench.accept(toy.bench.run(*BRIEFLY))
    commit(toy, "jobs.wait.command = 'sh wait.sh 0.3'")
    run = toy.bench.run(*BRIEFLY)
    assert (run.exit, run.evidence()) == (1, {"paired"}), run.out


def test_a_change_that_loosens_its_own_gate_is_told(toy):
    toy.edit()
    job = f"[jobs.toy]\nworker = '{toy.command}'\n"
    commit(toy, job + "[jobs.other]\ncommand = 'true'")
    commit(toy, job + "threshold = '900%'")
    run = toy.bench.run("--against", "HEAD~")
    assert "threshold of toy was unset and is now 900%" in run.text
    assert "the job other is gone" in run.text


def test_the_commit_that_mends_the_project_file_can_pass(toy):
    toy.edit()
    job = f"[jobs.toy]\nworker = '{toy.command}'\n"
    commit(toy, job + "treshold = '5%'")
    commit(toy, job)
    assert toy.bench.run("--against", "HEAD~").exit == 0


def test_an_old_side_that_fails_shows_in_everything_that_a_night_writes(toy):
    toy.edit(faults={"a": "crash"})
    commit(toy, f"jobs.toy.worker = '{toy.command}'")
    toy.edit()
    git(toy.root, "commit", "-qam", "mended")
    night = toy.bench("nightly", "--against", "HEAD~", "--json")
    assert json.loads(night.stdout)["outcome"]["exit"] == night.returncode == 0
    results = toy.root / "results/nightly"
    assert "1 case could not be compared" in (results / "summary.md").read_text()
    for name in ("summary.md", "junit.xml", "report.html"):
        assert "the old side failed" in (results / name).read_text().split("</header>")[0]
