"""The programs that are measured, and what running one costs."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(sys.argv[1])
Lines = Iterator[str]


class Cost(NamedTuple):
    seconds: float
    mebibytes: float  # at the peak of its largest process
    output: str
    own_seconds: float  # on a processor, without its children


def timed(*command: str | Path, stdin: str = "", **variables: str) -> Cost:
    Path("in").write_text(stdin)
    with open("in") as source, open("out", "w") as out, open("errors", "w") as errors:
        start = time.monotonic()
        process = subprocess.Popen(
            command, stdin=source, stdout=out, stderr=errors, env=os.environ | variables
        )
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    seconds = time.monotonic() - start
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):  # 1 is a verdict
        sys.exit(f"{command} failed:\n{Path('errors').read_text()}")
    own_seconds = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return Cost(seconds, usage.ru_maxrss / 1024, Path("out").read_text(), own_seconds)
