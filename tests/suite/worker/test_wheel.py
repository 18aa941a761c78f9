"""PyPI's libtorch.so exports a std::filesystem::remove_all that crashes, which no worker may call.

To test a worker that was built against the real wheel, name it in TRAINBENCH_WHEEL_WORKER.
"""

import os
import subprocess
import sys

import pytest
from conftest import BUILD, ROOT

WORKERS = {"stand-in": (BUILD / "shadowed-worker", "libbroken-filesystem.so")}
if named := os.environ.get("TRAINBENCH_WHEEL_WORKER"):
    WORKERS["wheel"] = (named, "/torch/lib/libtorch")


@pytest.mark.parametrize(("worker", "library"), WORKERS.values(), ids=WORKERS)
def test_a_worker_linked_against_the_wheel_traces_and_removes_its_scratch_folder(worker, library):
    assert library in subprocess.check_output(["ldd", worker], text=True)
    check = [sys.executable, ROOT / "ci/offline/check_trace.py", worker]
    finished = subprocess.run(check, capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr
