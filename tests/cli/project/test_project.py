import json

import pytest
from conftest import assert_refused, git
from toy_project import SLOW_A


def describe(toy, more="", name="trainbench.toml", prefix=""):
    return toy.write(name, f"[{prefix}jobs.toy]\nworker = '{toy.command}'\n{more}")


@pytest.mark.parametrize(
    "name, prefix", [("trainbench.toml", ""), ("pyproject.toml", "tool.trainbench.")]
)
def test_a_bare_run_gates_the_projects_jobs_from_any_subfolder(toy, name, prefix):
    path = describe(toy, "axes = { kind = ['a', 'c'] }", name, prefix)
    heading = f"[{prefix[:-1]}]\n" if prefix else ""
    path.write_text(f"{heading}baselines = 'speed/accepted'\n{path.read_text()}")
    toy.edit()
    toy.commit()
    toy.bench.folder = toy.write("deep/down/file", "").parent
    first = toy.bench("run")
    assert first.returncode == 0, first.stderr
    hint = next(line for line in first.stdout.splitlines() if "baseline save" in line)
    assert toy.bench(*hint.split(": bench ")[1].split()).returncode == 0
    assert list(toy.root.glob("speed/accepted/*/toy-quick.json"))

    toy.edit(seconds=SLOW_A)
    assert toy.bench("run", "--out", "here.json").returncode == 1
    verdicts = json.loads((toy.bench.folder / "here.json").read_text())["verdicts"]
    assert {verdict["id"] for verdict in verdicts} == {"toy/kind=a", "toy/kind=c"}
    assert verdicts[0]["reproduce"] == "bench run --job toy"


def test_a_flag_wins_over_the_job_and_the_job_over_the_project(toy):
    toy.edit()
    toy.commit()
    toy.edit(seconds={"a": 0.023, "b": 0.04, "c": 0.03})

    def status(project, job, *flags):
        path = describe(toy, job)
        path.write_text(f"{project}\n{path.read_text()}")
        return toy.bench.run("--against", "main", *flags).exit

    assert status("", "") == 1
    assert status("threshold = '20%'", "") == 0
    assert status("threshold = '20%'", "threshold = '10%'") == 1
    assert status("", "threshold = '20%'", "--threshold", "5%") == 1


@pytest.fixture
def two_jobs(toy):
    describe(toy, f"filter = 'kind=a'\n[jobs.other]\nworker = '{toy.command}'\nfilter = 'kind=c'")
    toy.edit()
    toy.commit()
    return toy


def test_several_jobs_make_one_record_which_can_be_saved_and_bisected(two_jobs):
    toy = two_jobs
    toy.bench.accept(toy.bench.run())
    assert toy.bench.run("--require", "paired").exit == 0
    toy.edit(seconds=SLOW_A)
    toy.commit()
    run = toy.bench.run()
    assert run.exit == 1 and run.rulings() == {"a": "regressed", "c": "unchanged"}
    assert toy.bench.run("--job", "other").exit == 0
    assert toy.bench.run("--filter", "kind=c").exit == 0
    found = json.loads(toy.bench("bisect", run.path, "--json").stdout)
    assert found["culprits"][0]["commit"] == git(toy.root, "rev-parse", "HEAD").decode().strip()


def test_a_job_that_cannot_start_is_never_a_pass_and_costs_no_other(two_jobs):
    with (two_jobs.root / "trainbench.toml").open("a") as file:
        file.write("\n[jobs.gone]\nworker = 'false'")
    run = two_jobs.bench.run()
    assert run.exit == 3 and len(run.cases) == 2 and "the job gone could not be run" in run.text


@pytest.mark.parametrize(
    "text, words",
    [
        ("treshold = '5%'", [":1:", "'treshold'", "did you mean 'threshold'"]),
        ("[jobs.a]\nscirpt = 'x'", [":2:", "did you mean 'script'"]),
        ("[job.a]\nscript = 'x'", ["did you mean 'jobs'"]),
        ("script = 'x'", ["[jobs.train]"]),
        ("[jobs.a]\nsteps = 5", ["just one of script"]),
        ("[jobs.a]\ncommand = 'x'\nsame_training = true", [":3:", "only for a script"]),
        ("[jobs.a]\ncommand = 'x'\ndevice = 'cuda'", [":3:", "device is only for"]),
        ("[jobs.a]\nscript = 'x'\ndata = 'd'", [":3:", "only for a suite"]),
        ("[jobs.a]\nsuite = 'glow'\nallow_writes = 'x'", [":3:", "would do nothing"]),
        ("threshold = 5", ['such as "5%"', "got 5"]),
        ("budget = 'soon'", [":1:", "soon"]),
        ("[jobs.a]\nscript = 'x'\naxes = { b = ['1,2'] }", ["no comma"]),
        ("[jobs.a]\nscript = “x”", [":2:", "not TOML"]),
        ("[[jobs]]\nscript = 'x'", ["[jobs.train]"]),
        ("jobs.a.script = 'x'\n[tool.trainbench.jobs.b]\nscript = 'y'", ["take that prefix out"]),
        ("", ["names no job"]),
    ],
)
def test_a_fault_in_the_file_is_named(toy, text, words):
    toy.write("trainbench.toml", text)
    assert_refused(toy.bench("run"), "trainbench.toml", *words)
    assert toy.bench("--help").returncode == 0


@pytest.mark.parametrize(
    "text",
    [
        "[tool]\ntrainbench = { jobs = { a = { script = 'x' } } }",
        "[tool.'trainbench'.jobs.a]\nscript = 'x'",
        "[tool]\n  trainbench.jobs.a.script = 'x'",
    ],
)
def test_any_way_of_writing_the_table_is_read(toy, text):
    toy.write("pyproject.toml", text)
    assert_refused(toy.bench("run", "--job", "b"), "pyproject.toml has no job 'b'")


def test_a_file_from_windows_reads_the_same_and_anothers_pyproject_is_left_alone(toy):
    toy.edit()
    toy.write("pyproject.toml", "this is [not TOML")
    path = describe(toy)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert len(toy.bench.run().cases) == 3
    assert_refused(toy.bench("run", "--job", "tyo"), "did you mean 'toy'")
    describe(toy, name="pyproject.toml", prefix="tool.trainbench.")
    assert_refused(toy.bench("run"), "keep one")


def test_a_night_can_end_with_the_commit(two_jobs):
    toy = two_jobs
    toy.bench.env["XDG_STATE_HOME"] = str(toy.root.parent / "state")
    results = toy.root / "results/nightly"
    assert toy.bench("nightly").returncode == 3  # no baseline is no pass
    assert toy.bench("baseline", "save", results / "record.json").returncode == 0
    toy.edit(seconds=SLOW_A)
    git(toy.root, "commit", "-qam", "Slow it down")
    night = toy.bench("nightly", "--bisect")
    assert night.returncode == 1, night.stderr
    for name in ("record.json", "summary.md", "report.html"):
        assert "Slow it down" in (results / name).read_text()
    assert "History: 2 runs" in (results / "report.html").read_text()

    assert_refused(toy.bench("nightly", "--baseline", results / "record.json"), "also an input")
    assert len(list(results.iterdir())) == 4
    toy.write("trainbench.toml", "treshold = '5%'")
    assert toy.bench("nightly").returncode == 2 and not list(results.iterdir())

    (results / "summary.md").write_text("my own notes")
    assert_refused(toy.bench("nightly"), "summary.md")


def test_a_recorded_path_means_the_same_file_from_any_folder(toy):
    describe(toy)
    toy.edit()
    toy.commit()
    toy.bench.folder = toy.write("one/file", "").parent
    assert toy.bench("run", "--out", "record-old.json").returncode == 0
    assert toy.bench("run", "--baseline", "record-old.json", "--out", "new.json").returncode == 0
    toy.bench.folder = toy.write("two/down/file", "").parent
    resumed = toy.bench("run", "--resume", "../../one/new.json")
    assert resumed.returncode == 0, resumed.stderr


def test_calibrate_takes_the_projects_jobs(two_jobs):
    two_jobs.bench.folder = two_jobs.write("down/file", "").parent
    for flags, jobs in [((), 2), (("--job", "other"), 1)]:
        finished = two_jobs.bench("calibrate", "--launches", 12, *flags)
        assert finished.stdout.count("12 launches of identical code") == jobs, finished.stderr
    assert list(two_jobs.root.glob("baselines/*/calibration.json"))
