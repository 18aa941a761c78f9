"""Old code in alternation with today's, and never today's code in its place."""

import json
import shutil
import subprocess

import pytest
from conftest import PYTHON, SCRIPTED, assert_refused, git


class Project:
    """A git repository whose worker is built by copying it."""

    def __init__(self, bench):
        self.bench = bench
        self.git("init", "-q", "-b", "main")
        self.arguments = [
            "--all",
            "--worker",
            f"{PYTHON} built.py",
            "--build",
            "cp src.py built.py",
        ]
        self.edit(1.0)
        self.commit()

    def git(self, *words):
        return git(self.bench.folder, *words)

    def edit(self, slowdown):
        source = SCRIPTED.read_text().replace("SLOWDOWN = 1.0", f"SLOWDOWN = {slowdown}")
        for name in ("src.py", "built.py"):
            (self.bench.folder / name).write_text(source)

    def commit(self):
        self.git("add", "src.py")
        self.git("commit", "-q", "-m", "change")

    def run(self, *arguments):
        return self.bench.run(*self.arguments, *arguments)


@pytest.fixture
def project(bench):
    return Project(bench)


def assert_paired_regression(run):
    assert (run.exit, run.evidence()) == (1, {"paired"}), run.out + run.err
    assert run.verdicts()["toy/kind=a"]["ratio"] == pytest.approx(1.1)


def test_a_rebuild_between_run_and_save_does_not_replace_the_kept_worker(project, bench):
    first = project.run()
    project.edit(1.1)
    bench.accept(first)
    assert_paired_regression(project.run())
    assert not (bench.cache / "checkouts").exists()


def test_with_an_empty_cache_the_baselines_commit_is_rebuilt(project, bench):
    bench.accept(project.run())
    project.edit(1.1)
    project.commit()
    shutil.rmtree(bench.cache)
    assert_paired_regression(project.run())


def test_a_damaged_kept_worker_is_not_trusted(project, bench):
    bench.accept(project.run())
    project.edit(1.1)
    [kept] = bench.cache.glob("workers/*/bin/built.py")
    shutil.copy(bench.folder / "built.py", kept)
    assert_paired_regression(project.run())


def test_a_baseline_of_uncommitted_code_falls_back_to_stored_and_says_why(project, bench):
    project.edit(2.0)
    bench.accept(project.run())
    shutil.rmtree(bench.cache)
    project.edit(2.001)
    run = project.run("--require", "paired")
    assert (run.exit, run.evidence()) == (3, {"stored"})
    assert "uncommitted changes" in run.text


def test_a_changed_shared_library_falls_back_to_stored_and_is_named(project, bench):
    def build_library(answer):
        source = f"int answer() {{ return {answer}; }}"
        compiler = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", library]
        subprocess.run(compiler, input=source, text=True, check=True)

    library = bench.cache / "libmodel.so"
    bench.cache.mkdir()
    project.arguments[2] = f"LD_PRELOAD={library} {PYTHON} built.py"
    build_library(1)
    bench.accept(project.run())
    assert project.run().evidence() == {"paired"}
    build_library(2)
    run = project.run()
    assert run.evidence() == {"stored"}
    assert "libmodel.so has changed" in run.text and "would load the new libmodel.so" in run.text


def test_against_uses_the_merge_base_and_leaves_the_checkout_alone(project, bench):
    project.git("branch", "feature")
    project.edit(5.0)
    project.commit()
    project.git("checkout", "-q", "feature")
    project.edit(1.1)

    def state():
        files = [path for path in bench.folder.rglob("*") if not path.name.startswith("record")]
        return {path: path.read_bytes() for path in files if path.is_file()}

    before = state()
    assert_paired_regression(project.run("--against", "main"))
    assert state() == before


def test_against_refuses_old_code_that_loads_a_file_of_todays_checkout(project, bench):
    script = bench.cache / "editable.json"
    bench.cache.mkdir()
    script.write_text(json.dumps({"files": [str(bench.folder / "src.py")]}))
    project.arguments[2] += f" {script}"
    run = project.run("--against", "HEAD")
    assert run.exit == 2 and "src.py from the new checkout" in run.err


def test_against_refuses_a_worker_from_outside_the_repository(project, bench):
    run = bench.run("--all", "--worker", f"{PYTHON} {SCRIPTED}", "--against", "HEAD")
    assert run.exit == 2 and "the new code" in run.err


def test_a_shallow_clone_gets_the_remedy(project, bench):
    assert_refused(project.run("--against", "nonesuch"), "no revision 'nonesuch'")
    project.edit(1.1)
    project.commit()
    project.git("clone", "-q", "--depth=1", f"file://{bench.folder}", "shallow")
    bench.folder /= "shallow"
    project.edit(1.1)
    assert_refused(project.run("--against", "HEAD~1"), "shallow", "--unshallow")


def test_a_failed_build_shows_its_output(project):
    project.arguments[-1] = "echo no rule to make worker; false"
    run = project.run("--against", "HEAD")
    assert run.exit == 2 and "no rule to make worker" in run.err


def test_old_code_that_crashes_costs_only_the_pairing_of_that_case(bench):
    run = bench.toy("--against-worker", bench.worker(faults={"c": "crash"}))
    assert run.rulings() == {"a": "unchanged", "b": "unchanged", "c": "incomparable"}
    assert "the old code failed" in run.text


def test_a_downloaded_record_cannot_name_a_command_or_a_path_to_run(bench):
    first = bench.toy()
    for origin in first.record["origins"].values():
        origin |= {
            "command": "touch marker",
            "kept": "../..",
            "commit": "--upload-pack=touch marker",
        }
    first.path.write_text(json.dumps(first.record))
    assert bench.toy("--baseline", first.path).evidence() == {"stored"}
    assert not (bench.folder / "marker").exists()


def test_the_cache_is_bounded_and_keeps_what_a_baseline_pins(bench):
    bench.accept(bench.toy())
    for _ in range(20):
        bench("list", "--worker", bench.worker())
    assert len(list((bench.cache / "workers").iterdir())) == 16 + 1
    assert bench.toy().evidence() == {"paired"}
