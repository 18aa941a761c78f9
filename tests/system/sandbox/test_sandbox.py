"""A script leaves the disk as it found it, and cannot tell that it is protected."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from conftest import assert_refused, git
from ways import HAS_NAMESPACES, PTRACE, UNSHARE, each_way, forbidding

CHORES = Path(__file__).parent / "chores.py"


@pytest.fixture(params=["no namespaces", "no ptrace"])
def container(request):
    if request.param == "no namespaces":
        return forbidding(UNSHARE)
    if not HAS_NAMESPACES:
        pytest.skip("this machine forbids user namespaces")
    return forbidding(PTRACE)


class Home:
    def __init__(self, bench, short):
        self.root = bench.folder / "home"
        self.results = bench.folder / "results"
        self.results.mkdir()
        self.script = f"{sys.executable} {CHORES} {self.root / 'elsewhere'} {self.results}"
        self.allow_results = ("--allow-writes", self.results)
        caches = bench.folder / "my caches"
        bench.folder = self.root / "project"
        # A loader's worker makes a socket there, whose path may be only 107 bytes long.
        (short / "tmp").symlink_to(self.root / "tmp")
        bench.env |= {"HF_HOME": str(caches), "TMPDIR": str(short / "tmp")}
        bench.env["TORCHINDUCTOR_CACHE_DIR"] = str(caches / "inductor")
        self.out = self.root.parent / "record.json"
        self.furnish()

    def furnish(self):
        shutil.rmtree(self.root, ignore_errors=True)
        names = ["latest.pt", "best.pt", "log.txt", "mapped.bin", "cut.txt", "kept.txt", "raw.txt"]
        names += ["checkpoint-1/weights", "checkpoint-2/weights"]
        for name in [*(f"project/out/{name}" for name in names), "elsewhere/precious.txt", "tmp/x"]:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(f"the real {name}")
        (self.root / "project/out/link.pt").symlink_to("latest.pt")

    def files(self):
        def state(path):
            status = path.lstat()
            return (
                status.st_mode,
                status.st_mtime_ns,
                status.st_ctime_ns,
                path.is_file() and path.read_bytes(),
            )

        return {path: state(path) for path in self.root.rglob("*")}

    def views(self):
        return [json.loads(path.read_text()) for path in self.results.glob("seen-*.json")]


@pytest.fixture
def home(bench):
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        yield Home(bench, Path(short))


def stores(bench):
    return list(bench.cache.glob("writes/*/*"))


def test_every_launch_sees_its_own_changes_and_none_is_kept(bench, home, container):
    plain = subprocess.run(home.script.split(), cwd=bench.folder, env=bench.env, timeout=300)
    assert plain.returncode == 0
    [expected] = home.views()
    home.furnish()
    before = home.files()
    options = ("--scale", "smoke", "--out", home.out, *home.allow_results)
    finished = bench("run", "--script", home.script, *options, **container)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert home.files() == before and not stores(bench)
    assert len(home.views()) >= 4 and all(view == expected for view in home.views())


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("command", ["run", "explain", "calibrate"])
def test_nothing_is_kept_when_bench_is_stopped(bench, home, container, command, end):
    before = home.files()
    process = bench.start(
        command, "--script", home.script + " wait", *home.allow_results, **container
    )
    while not list(home.results.glob("seen-*")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    assert home.files() == before and stores(bench)
    process.send_signal(end)
    process.communicate()
    patience = time.monotonic() + 30
    while stores(bench):
        assert time.monotonic() < patience
        time.sleep(0.02)
    assert home.files() == before


WRITES = "-c \"[open(name, 'w') for name in ('out/new', 'other')]\""


@pytest.mark.parametrize(("allowed", "kept"), [(["out"], [True, False]), ([], [True, True])])
def test_allowed_writes_are_kept(bench, home, container, allowed, kept):
    bench(
        "explain", "--script", f"{sys.executable} {WRITES}", "--allow-writes", *allowed, **container
    )
    assert [(bench.folder / name).exists() for name in ("out/new", "other")] == kept


def test_an_allowed_path_that_is_missing_is_never_made_for_the_script(bench, home):
    script = ("explain", "--script", f"{sys.executable} {WRITES}", "--allow-writes", "other")
    finished = bench(*script, **forbidding(PTRACE))
    assert finished.returncode == 2 and not (bench.folder / "other").exists()
    bench(*script)
    assert (bench.folder / "other").is_file()


def test_a_cache_that_holds_the_project_does_not_pass(bench, home):
    bench.env["TRITON_CACHE_DIR"] = str(home.root)
    bench("explain", "--script", f"{sys.executable} {WRITES}")
    assert not (bench.folder / "other").exists()


def test_where_neither_way_works_nothing_is_launched(bench, home):
    script = ("explain", "--script", f"{sys.executable} {WRITES}")
    assert_refused(bench(*script, **forbidding(UNSHARE, PTRACE)), "--allow-writes")
    assert_refused(bench(*script, "--allow-writes", ""), "empty")
    assert not (bench.folder / "other").exists()
    bench(*script, "--allow-writes", **forbidding(UNSHARE, PTRACE))
    assert (bench.folder / "other").exists()


def test_a_trainer_that_rotates_its_checkpoints_deletes_none(bench, home):
    script = f"{sys.executable} {Path(__file__).parent / 'trainer.py'} run"
    subprocess.run(script.split(), cwd=bench.folder, env=bench.env, check=True, capture_output=True)
    assert sorted(os.listdir(bench.folder / "run")) == ["checkpoint-50", "checkpoint-60"]
    before = home.files()
    finished = bench("explain", "--script", script, "--steps", 35, "--json")
    [case] = json.loads(finished.stdout)["cases"]
    assert (case["status"], case["samples"], case["tokens"]) == ("ok", 4, 32)
    assert home.files() == before


@each_way
def test_an_old_commit_finds_its_own_contents_at_a_tracked_files_absolute_path(bench, home, way):
    bench.env["TRAINBENCH_PROTECTION"] = way
    setting, log = bench.folder / "setting", home.results / "log"
    for age in ("old", "new"):
        setting.write_text(age)
        (bench.folder / "job.sh").write_text(
            f"echo {age} reads $(cat {setting}) >>{log}; echo changed >>{setting}"
        )
        if age == "old":
            git(bench.folder, "init", "-q")
            git(bench.folder, "add", ".")
            git(bench.folder, "commit", "-q", "-m", "old")
    before = setting.stat().st_mtime_ns
    options = ("--against", "HEAD", "--scale", "smoke", "--out", home.out, *home.allow_results)
    options += ("--threshold", "5000%")  # The verdict does not matter, so it should come soon.
    finished = bench("run", "--command", "sh job.sh", *options)
    assert log.exists(), finished.stdout + finished.stderr
    assert set(log.read_text().splitlines()) == {"old reads old", "new reads new"}
    assert (setting.read_text(), setting.stat().st_mtime_ns) == ("new", before)


SAVES = """
import os, sys
device, log = sys.argv[1:]
os.makedirs("out/run")
for name in ("out/run/last.pt.tmp", "best.pt", "notes.txt"):
    with open(name, "w") as file:
        file.write(name)
os.rename("out/run/last.pt.tmp", "out/run/last.pt")
os.link("out/run/last.pt", "out/run/kept")
os.rename("out/run", "out/done")
names = ("out/done/last.pt", "out/done/kept", "best.pt", "notes.txt")
seen = [os.stat(name).st_dev == int(device) for name in names]
seen += [sorted(set(os.listdir()) - {".git"}), open("out/done/kept").read()]
print(*seen, file=open(log, "a"), flush=True)
def step(): sum(range(1000))
for _ in range(20): step()
"""


def test_both_sides_save_checkpoints_on_the_projects_own_disk(bench):
    if not HAS_NAMESPACES:
        pytest.skip("this machine forbids user namespaces")
    project, log = bench.folder / "other disk", bench.folder / "log"
    project.mkdir()
    (bench.folder / "save.py").write_text(SAVES)
    (bench.folder / "gate.sh").write_text(f"""
        set -e; mount -t tmpfs none '{project}'; cd '{project}'
        cp ../save.py .; echo mine >best.pt
        git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm old
        echo >>save.py; stat -c %y . >../before
        '{bench.program}' run --script "{sys.executable} save.py $(stat -c %d .) '{log}'" \\
            --step save:step --against HEAD --scale smoke --threshold 5000% \\
            --allow-writes '{log}' --out ../out || :
        stat -c %y . | cmp - ../before; ls -A; cat best.pt
    """)
    finished = subprocess.run(
        ["unshare", "-rm", "sh", bench.folder / "gate.sh"],
        env=bench.env | {"TRAINBENCH_PROTECTION": "redirect"},
        capture_output=True,
        text=True,
    )
    assert finished.stdout.split()[-4:] == [".git", "best.pt", "save.py", "mine"], finished
    assert set(log.read_text().splitlines()) == {
        "True True True False ['best.pt', 'notes.txt', 'out', 'save.py'] out/run/last.pt.tmp"
    }


def test_calls_that_the_tracer_cannot_redirect_seem_absent(bench):
    open_by_handle_at, io_uring_setup, openat2, fchmodat2, setxattrat = 304, 425, 437, 452, 463
    getpid, x32 = 39, 1 << 30
    absent = [open_by_handle_at, io_uring_setup, openat2, fchmodat2, setxattrat, x32 + getpid]
    (bench.folder / "calls.py").write_text(f"""
import ctypes, errno
call = ctypes.CDLL(None, use_errno=True).syscall
for number in {absent}:
    assert (call(number, 0, 0, 0, 0), ctypes.get_errno()) == (-1, errno.ENOSYS), number
assert call({getpid}) > 0
""")
    bench.env["TRAINBENCH_PROTECTION"] = "redirect"
    run = bench.run("--command", f"{sys.executable} calls.py", "--scale", "smoke")
    assert run.exit == 0, run.text
