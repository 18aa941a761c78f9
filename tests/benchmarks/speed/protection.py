"""What protecting the disk costs a script, beside a 5 GB checkpoint that it rotates."""

import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

ROUNDS = 12
# Two copies take turns of a few steps, through pipes, so that the machine's drift cancels.
SCRIPT = """
import os, sys, time, torch
from PIL import Image
os.rename("out/latest.pt", "out/previous.pt")
os.rename("out/previous.pt", "out/latest.pt")
model = torch.nn.Sequential(torch.nn.Linear(3072, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 9))
def from_files():
    pixels = b"".join(Image.open(f"data/{i}.png").tobytes() for i in range(64))
    return torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(64, -1) / 255
held = from_files()
with open(sys.argv[1] + ".out", "w", 1) as out, open(sys.argv[1] + ".in") as turns:
    for turn in turns:
        start = time.perf_counter()
        for _ in range(3):
            model(from_files() if "files" in turn else held).square().mean().backward()
        print(time.perf_counter() - start, file=out)
"""
WAYS = ("none", "redirect", "overlay")


class Copy:
    """One launch of the script, under `bench explain`, from its start until it is ready."""

    def __init__(self, bench: Path, way: str) -> None:
        command = [str(bench), "explain", "--script", f"{sys.executable} job.py pipes/{way}"]
        command += ["--steps", "2"]
        command += ["--allow-writes", "/" if way == "none" else "pipes"]
        variables = os.environ | {"TRAINBENCH_PROTECTION": way, "OMP_NUM_THREADS": "1"}
        start = time.monotonic()
        self.process = subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL)
        self.answers = Path(f"pipes/{way}.out").open()  # noqa: SIM115
        self.turns = Path(f"pipes/{way}.in").open("w", 1)  # noqa: SIM115
        self.seconds = time.monotonic() - start

    def turn(self, source: str) -> float:
        print(source, file=self.turns)
        return math.log(float(self.answers.readline()))

    def end(self) -> None:
        start = time.monotonic()
        self.turns.close()
        self.process.wait()
        self.seconds += time.monotonic() - start


def furnish() -> None:
    from PIL import Image

    for folder in ("out", "data", "pipes"):
        Path(folder).mkdir()
    with open("out/latest.pt", "wb") as checkpoint:
        piece = os.urandom(10**7)
        for _ in range(500):
            checkpoint.write(piece)
        os.fsync(checkpoint.fileno())
    for i in range(64):
        Image.frombytes("RGB", (32, 32), os.urandom(3072)).save(f"data/{i}.png")
    for way in WAYS:
        for end in ("in", "out"):
            os.mkfifo(f"pipes/{way}.{end}")
    Path("job.py").write_text(SCRIPT)


def interval(values: list[float]) -> str:
    mean = statistics.mean(values)
    margin = 2.2 * statistics.stdev(values) / len(values) ** 0.5  # t, for 12 rounds
    return f"{mean:+.2f} [{mean - margin:+.2f}, {mean + margin:+.2f}]"


def costs(bench: Path) -> Iterator[str]:
    furnish()
    found: dict[tuple[str, str], list[float]] = {}
    for number in range(ROUNDS):
        order = WAYS[number % 3 :] + WAYS[: number % 3]
        copies = {way: Copy(bench, way) for way in order}
        for source in ("memory", "files"):
            turns = [
                {way: copies[way].turn(source) for way in order[:: (-1) ** i]} for i in range(60)
            ]
            for way in WAYS[1:]:
                extra = statistics.median(turn[way] - turn["none"] for turn in turns)
                found.setdefault((way, f"% a step, from {source}"), []).append(100 * extra)
        for copy in copies.values():
            copy.end()
        for way in WAYS[1:]:
            found.setdefault((way, "s a launch"), []).append(
                copies[way].seconds - copies["none"].seconds
            )
    for (way, unit), values in found.items():
        yield f"{way}: {interval(values)} {unit}"
