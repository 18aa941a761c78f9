"""The old side has its own files and packages, and a failure that bench caused is never a pass."""

import http.server
import shutil
import subprocess
import sys
import threading
import zipfile

import pytest
from sleeper import job

SLOW = 30


def test_the_fix_for_a_broken_main_passes(sleeper):
    sleeper.ignore("build/")
    sleeper.write("build/unused.txt", "")
    sleeper.script(3, "import nonesuch")
    sleeper.branch()
    sleeper.script(3)
    run = sleeper.gate()
    assert run.exit == 0 and "nonesuch" in run.text, run.out


@pytest.mark.parametrize(
    "where",
    [
        {"setup": "open('build/val.txt')"},
        {"each": "i == 5 and (os.path.exists('build/val.txt') or sys.exit('no data'))"},
    ],
    ids=["at the start", "later, naming no file"],
)
def test_an_old_side_that_lacks_a_built_file_is_lost_evidence(sleeper, where):
    sleeper.ignore("build/")
    sleeper.write("build/val.txt", "")
    sleeper.script(3, **where)
    sleeper.branch()
    sleeper.write("notes.md", "")
    run = sleeper.gate()
    assert run.exit == 3 and "without build/" in run.text, run.out


def test_an_old_side_that_needs_its_extension_or_refuses_todays_flag_is_no_broken_main(sleeper):
    sleeper.write("extension.c", "")
    sleeper.script(3, "assert '--new' not in sys.argv, sys.argv; import unbuilt_extension")
    sleeper.branch()
    sleeper.script(3)
    run = sleeper.gate()
    assert run.exit == 3 and "--build" in run.text
    run = sleeper.gate("--script", "python train.py --new", "--step", "train:step")
    assert run.exit == 2 and "That was commit" in run.err


def test_a_program_that_git_ignores_is_shared_only_while_its_sources_are_the_same(sleeper):
    sleeper.ignore("bin/")
    sleeper.write("bin/table.txt", "")
    shutil.copy(shutil.which("true"), sleeper.root / "bin/decode")
    sleeper.jobs(job(more='threshold = "5000%"'))
    sleeper.write("decode.c", "old")
    sleeper.script(3, "import subprocess; open('bin/table.txt'); subprocess.run('bin/decode')")
    sleeper.branch()
    sleeper.write("notes.md", "")
    assert sleeper.gate().evidence() == {"paired"}
    sleeper.write("decode.c", "new")
    run = sleeper.gate()
    assert run.exit == 3 and "without bin/decode" in run.text and "--build" in run.text


def test_a_generated_module_is_lost_evidence_until_each_side_builds_its_own(sleeper):
    sleeper.ignore("pace.py")
    sleeper.write("make.sh", "cp pace.in pace.py")
    sleeper.write("pace.in", "MS = 3")
    sleeper.script("pace.MS", "import pace")
    sleeper.branch()
    for name in ("pace.in", "pace.py"):
        sleeper.write(name, f"MS = {SLOW}")
    run = sleeper.gate("--threshold", "5000%")  # Two equal sides take long to prove so at 5%.
    assert run.exit == 3 and "generated from pace.in" in run.text
    assert sleeper.gate("--build", "sh make.sh").exit == 1


def test_a_build_changes_only_its_own_checkout(sleeper):
    sleeper.ignore("data/")
    precious = [sleeper.write("data/x", "mine"), sleeper.top / "environment.pth"]
    precious[1].write_text("mine")
    sleeper.jobs(job(more='threshold = "5000%"'))
    sleeper.script(3, "open('data/x')")
    sleeper.branch()
    assert sleeper.gate().exit == 0
    [link] = sleeper.bench.cache.glob("checkouts/*/tree/data")
    before = link.lstat()
    build = f"echo old > {precious[1]}; echo old > ../../../../*/project/data/x; touch built"
    assert sleeper.gate("--build", build).evidence() == {"paired"}
    assert [file.read_text() for file in precious] == ["mine", "mine"]
    assert link.lstat().st_ctime_ns == before.st_ctime_ns and not (link.parent / "built").exists()
    assert len(list(sleeper.bench.cache.glob("checkouts/*/tree/built"))) == 1


def test_many_ignored_files_are_shared_by_one_link_until_their_folder_changes(sleeper):
    sleeper.ignore("*.jpg")
    for number in range(100):
        sleeper.write(f"data/{number}.jpg", "")
    sleeper.write("data/pace.txt", "3")
    sleeper.script("MS", "MS = int(open('data/pace.txt').read())", "open('data/7.jpg')")
    sleeper.branch()
    assert sleeper.gate("--threshold", "5000%").evidence() == {"paired"}
    assert any(path.is_symlink() for path in sleeper.bench.cache.glob("checkouts/*/tree/data"))
    sleeper.write("data/pace.txt", str(SLOW))
    assert sleeper.gate().exit == 1


def make_wheel(folder, version, milliseconds):
    folder.mkdir(exist_ok=True)
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: Slow_Dep\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "slow_dep.py,,\n",
    }
    with zipfile.ZipFile(folder / f"slow_dep-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("slow_dep.py", f"MS = {milliseconds}\n")
        for name, text in files.items():
            wheel.writestr(f"slow_dep-{version}.dist-info/{name}", text)


@pytest.fixture
def upgraded(sleeper):
    """The environment has no pip, and holds version 2.0 of a package, which is the slow one."""
    wheels, environment = sleeper.top / "wheels", sleeper.top / "venv"
    make_wheel(wheels, "1.0", 3)
    make_wheel(wheels, "2.0", SLOW)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
    [site] = environment.glob("lib/python3.*/site-packages")
    zipfile.ZipFile(next(wheels.glob("*2.0*"))).extractall(site)
    sleeper.put_on_path(environment / "bin")
    settings = {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "UV_CACHE_DIR": str(sleeper.top / "uv")}
    sleeper.bench.env |= settings | {"PIP_FIND_LINKS": str(wheels), "UV_FIND_LINKS": str(wheels)}
    sleeper.script("slow_dep.MS", "import slow_dep")
    return sleeper


LOCK = '[[package]]\nname = "slow-dep"\nversion = "{}"\nsource = {{ registry = "../wheels" }}\n'
PINS = {
    "requirements.txt": "\ufeff# Ours.\r\nSlow_Dep=={} \\\r\n  --hash=sha256:00\r\n",
    "requirements/train.txt": "slow.dep == {}  # a comment\n",
    "pyproject.toml": '[project]\nname = "x"\ndependencies = ["slow-dep=={}"]\n',
    "uv.lock": LOCK,
}


@pytest.mark.parametrize("name", PINS)
def test_each_side_of_an_upgrade_runs_its_own_version(upgraded, name):
    if name == "requirements.txt":  # With no uv on the path, the Python beside bench lends its pip.
        folders = upgraded.bench.env["PATH"].split(":")
        upgraded.bench.env["PATH"] = ":".join(f for f in folders if not shutil.which("uv", path=f))
    upgraded.write(name, PINS[name].format("1.0"))
    upgraded.branch()
    upgraded.write(name, PINS[name].format("2.0"))
    before = set((upgraded.top / "venv").glob("*/**/*"))
    run = upgraded.gate()
    assert run.exit == 1 and "slow_dep (1.0 -> 2.0)" in run.text, run.out
    assert set((upgraded.top / "venv").glob("*/**/*")) == before


def test_installed_versions_are_cached_and_unused_lists_are_left_alone(upgraded):
    upgraded.jobs(job(more='threshold = "5000%"'))
    upgraded.write("requirements.txt", "slow-dep==1.0")
    upgraded.write("requirements-docs.txt", "sphinx-nonesuch==1")
    upgraded.branch()
    upgraded.write("requirements.txt", "slow-dep==2.0")
    upgraded.write("requirements-docs.txt", "sphinx-nonesuch==2")
    assert upgraded.gate().exit == 0
    shutil.rmtree(upgraded.top / "wheels")
    run = upgraded.gate()
    assert run.exit == 0 and "slow_dep (1.0 -> 2.0)" in run.text


@pytest.mark.parametrize(
    ("name", "old", "new", "remedy"),
    [
        ("requirements.txt", "slow-dep==0.1", "slow-dep==2.0", "cannot be installed"),
        ("requirements.txt", "slow-dep==2.0", "slow-dep==1.0", "install it"),
        ("environment.yml", "- slow-dep=1.0", "- slow-dep=2.0", "--environment"),
    ],
)
def test_two_sides_that_must_share_a_changed_dependency_are_not_judged(
    upgraded, name, old, new, remedy
):
    upgraded.jobs(job(more='threshold = "5000%"'))
    upgraded.write(name, old)
    upgraded.branch()
    upgraded.write(name, new)
    run = upgraded.gate()
    assert run.exit == 3 and name in run.text and remedy in run.text, run.out


def test_a_job_may_name_the_command_that_makes_its_environment(upgraded):
    make = "python -m venv --without-pip $TRAINBENCH_ENV && python -m zipfile -e "
    make += f"{upgraded.top}/wheels/*-$(cat version)-* $TRAINBENCH_ENV/lib/python3.*/site-packages"
    upgraded.jobs(job(more=f'environment = "{make}"'))
    upgraded.write("version", "1.0")
    upgraded.branch()
    upgraded.write("version", "2.0")
    assert upgraded.gate().exit == 1


@pytest.mark.parametrize("kind", ["script", "command"])
def test_uploads_are_withheld_unless_they_are_allowed(sleeper, kind):
    arrived = []

    class Store(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            arrived.append(self.path)
            self.send_response(200)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        upload = f"import http.client as h; c = h.HTTPConnection(*{server.server_address}); "
        upload += "c.request('PUT', '/model.pt'); c.getresponse()"
        sleeper.script(3, upload)
        if kind == "command":
            sleeper.write("train.py", upload)
            sleeper.jobs('jobs.train.command = "python train.py"')
        run = sleeper.bench.run("--scale", "smoke")
        assert run.exit == 0 and "/model.pt. Give --allow-uploads" in run.text and not arrived
        assert sleeper.bench.run("--scale", "smoke", "--allow-uploads").exit == 0 and arrived
        server.shutdown()
