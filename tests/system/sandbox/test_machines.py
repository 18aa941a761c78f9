"""Where a sandbox cannot work, bench says why, and the remedy that it names does work."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import assert_refused
from ways import PTRACE, UNSHARE, forbidding, needs_namespaces

SCRIPT = ("explain", "--script", f"{sys.executable} train.py", "--step", "train:step", "--steps", 3)


@needs_namespaces
@pytest.mark.parametrize("release", ["4.4.0", "4.19.0-gvisor"])
def test_gvisor_is_named_and_its_remedy_works(sleeper, release):
    bench = sleeper.bench
    version = sleeper.top / "version"
    version.write_text(f"Linux version {release} #1 SMP Sun Jan 10 15:06:54 PST 2016\n")
    forbid = forbidding(UNSHARE, PTRACE)["preexec_fn"]

    def as_under_gvisor():
        enter_namespace_with(version, "/proc/version")
        forbid()

    assert_refused(bench(*SCRIPT, preexec_fn=as_under_gvisor), "gVisor", "--allow-writes")
    finished = bench(*SCRIPT, "--allow-writes", preexec_fn=as_under_gvisor)
    assert finished.returncode == 0, finished.stdout + finished.stderr


def enter_namespace_with(file, place):
    user, group = os.getuid(), os.getgid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNS)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    subprocess.run(["mount", "--bind", file, place], check=True)


def test_a_copy_of_bench_without_its_library_says_what_it_lacks(sleeper):
    bench = sleeper.bench
    library = bench.program.with_name("bench-preload.so")
    bench.program = shutil.copy(bench.program, sleeper.top)
    assert_refused(bench(*SCRIPT), library.name, str(sleeper.top))
    shutil.copy(library, sleeper.top)
    assert bench(*SCRIPT).returncode == 0


@needs_namespaces
@pytest.mark.parametrize(
    "container",
    [
        """unshare -rm sh -c 'mount --bind data mounted && exec "$@"' sh""",
        "bwrap --dev-bind / / --bind data $PWD/mounted",
    ],
    ids=["unshare", "bwrap"],
)
def test_a_command_with_mounts_of_its_own_is_refused_by_name_or_runs(sleeper, container):
    if not shutil.which(container.split()[0]):
        pytest.skip("bubblewrap is not installed")
    bench, data = sleeper.bench, sleeper.write("data/file", "mine")
    (sleeper.root / "mounted").mkdir()
    bench.env["PWD"] = str(sleeper.root)
    sleeper.script(1, setup="assert open('mounted/file', 'r+').write('lost')")
    script = (*SCRIPT[:2], f"{container} {SCRIPT[2]}", *SCRIPT[3:])
    refused = bench(*script)
    said = " ".join((refused.stdout + refused.stderr).split())
    assert refused.returncode != 0 and "mount namespace" in said
    assert "TRAINBENCH_PROTECTION=overlay" in said
    bench.env["TRAINBENCH_PROTECTION"] = "overlay"
    finished = bench(*script)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert data.read_text() == "mine"


@needs_namespaces
def test_a_namespace_with_the_same_mounts_is_followed(sleeper):
    data = sleeper.write("file", "mine")
    sleeper.script(1, setup="assert open('file', 'r+').write('lost')")
    finished = sleeper.bench(*SCRIPT[:2], f"unshare -rm {SCRIPT[2]}", *SCRIPT[3:])
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert data.read_text() == "mine"
