"""The tasks that srun starts on a node are protected together, and see each other's files."""

import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from conftest import ROOT, processes_in
from ways import needs_namespaces

# Debian keeps the daemons where an ordinary PATH does not look.
PATH = f"{os.environ['PATH']}:/usr/sbin"
PROGRAMS = ("munged", "slurmctld", "slurmd", "srun")
NOT_ON_LOOPBACK = 77
pytestmark = pytest.mark.xdist_group("slurm")

# Each task maps the other's segment, as NCCL's shared-memory transport does.
SETUP = """
import mmap
from pathlib import Path
def wait_until(condition):
    patience = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < patience
        time.sleep(0.002)
rank = int(os.environ["SLURM_PROCID"])
own, other = (Path(f"{sys.argv[1]}-{number}") for number in (rank, 1 - rank))
with open(f"{own}.new", "x+b") as file:
    file.truncate(1)
    segment = mmap.mmap(file.fileno(), 1)
os.rename(file.name, own)
with open("checkpoint", "a") as file:
    file.write("lost")
wait_until(other.exists)
with open(other, "r+b") as file:
    mmap.mmap(file.fileno(), 1)[0] = 1
wait_until(lambda: segment[0])
assert Path("checkpoint").read_text().startswith("minelost")
"""


@pytest.fixture(scope="module")
def cluster():
    """The variables by which srun finds a private Slurm on loopback."""
    if os.geteuid() != 0:
        pytest.skip("slurmd needs root")
    if not all(shutil.which(program, path=PATH) for program in PROGRAMS):
        pytest.skip("Slurm is not installed")
    command = [ROOT / "ci/slurm/one-node", "sh", "-c", "echo $SLURM_CONF; cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    # The ports lie below those that the system hands out, and differ between two test runs.
    variables = os.environ | {"PATH": PATH, "PORT": str(20000 + os.getpid() % 5000 * 2)}
    with subprocess.Popen(command, env=variables, **pipes) as daemons:
        configuration = daemons.stdout.readline().strip()
        if not configuration and daemons.wait() == NOT_ON_LOOPBACK:
            pytest.skip("this machine's name is not a loopback address")
        assert configuration, "Slurm did not start"
        yield {"SLURM_CONF": configuration}


@pytest.mark.parametrize(
    ("way", "prefix"),
    [
        ("redirect", ""),
        # A user's tasks have to share a user namespace too.
        pytest.param("overlay", "setpriv --bounding-set -sys_admin", marks=needs_namespaces),
        pytest.param("overlay", "", marks=needs_namespaces),
    ],
)
def test_the_tasks_of_a_node_share_memory_and_keep_nothing(sleeper, cluster, way, prefix):
    bench, segments = sleeper.bench, Path("/dev/shm") / f"segment-{uuid.uuid4()}"
    bench.env |= cluster | {"TRAINBENCH_PROTECTION": way}
    checkpoint = sleeper.write("checkpoint", "mine")
    sleeper.script(1, setup=SETUP)
    script = f"srun --ntasks 2 --overcommit {prefix} {sys.executable} train.py {segments}"
    finished = bench("explain", "--script", script, "--step", "train:step", "--steps", 3)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert checkpoint.read_text() == "mine" and not list(segments.parent.glob(f"{segments.name}*"))
    assert not list(bench.cache.glob("writes/*/*")) and not processes_in(sleeper.root)
