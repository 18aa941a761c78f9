"""File work of every kind. It prints what it sees, which must not depend on being protected.

It then trains, so that bench takes it for a script. Usage: chores.py OUTSIDE_FOLDER RESULTS [wait]
"""

import ctypes
import errno
import importlib
import json
import mmap
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

outside, results, seen = Path(sys.argv[1]), Path(sys.argv[2]), []


def note(action, *arguments):
    try:
        seen.append(repr(action(*arguments)))
    except OSError as error:
        seen.append(errno.errorcode[error.errno])


def tree(folder):
    paths = sorted(Path(folder).rglob("*"))
    return [
        (str(p.relative_to(folder)), p.is_symlink(), p.is_file() and p.read_text()) for p in paths
    ]


note(tree, "out")
Path("out/latest.pt").write_text("overwritten")
note(Path("out/link.pt").read_text)
with open("out/log.txt", "a") as log:
    log.write("appended")
with open("out/mapped.bin", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
    mapped[:2] = b"XX"
os.truncate("out/cut.txt", 2)
os.chmod("out/cut.txt", 0o600)
with open("out/kept.txt") as file:
    os.fchmod(file.fileno(), 0o600)
    os.utime(file.fileno(), (0, 0))
os.link("out/kept.txt", "out/second name")
Path("out/second name").write_text("through a hard link")
shutil.rmtree("out/checkpoint-1")
os.makedirs("out/tmp/deep")
Path("out/tmp/deep/weights").write_text("new")
os.rename("out/tmp", "out/checkpoint-1")
os.replace("out/best.pt", "out/checkpoint-1/old best.pt")
shutil.move("out/checkpoint-2", "out/rotated")
Path("out/rotated/weights").write_text("changed after a move")
os.symlink("rotated", "out/newest")
note(os.rmdir, "out/rotated")
note(os.mkdir, "out")
note(os.remove, "out/best.pt")
note(open, "out/checkpoint-2/weights")
note(lambda: open("out/log.txt", "x"))  # noqa: SIM115
note(Path("out/newest/../log.txt").read_text)

# As Rust and Go do, with no C library in between. 87 is unlink.
assert ctypes.CDLL(None).syscall(87, b"out/raw.txt") == 0
subprocess.run(
    "cp -r out copy && rm -r copy/rotated && sed -i s/a/b/ out/log.txt", shell=True, check=True
)
note(tree, "copy")
note(subprocess.check_output, ["ls", "out"])

Path("out/run.sh").write_text('#!/bin/sh -e\necho "$0" "$@"; cat "$(dirname "$0")/log.txt"')
note(subprocess.check_output, ["out/run.sh"])
os.chmod("out/run.sh", 0o700)
note(subprocess.check_output, ["out/run.sh", "one", "two words"])

with tempfile.NamedTemporaryFile("w", delete=False) as file:
    file.write("from the temporary folder")
shutil.move(file.name, outside / "precious.txt")
(outside / "new.txt").write_text("new")
note(tree, outside)
with sqlite3.connect("metrics.db") as database:
    database.execute("create table losses (loss)")
Path("generated.py").write_text("VALUE = 7")
sys.path.insert(0, os.getcwd())
note(lambda: importlib.import_module("generated").VALUE)

start = os.getcwd()
os.makedirs("runs/today")
os.chdir("runs/today")
note(os.path.relpath, os.getcwd(), start)
note(Path("../../out/log.txt").read_text)
with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
    server.bind("socket")
    server.listen()
    client.connect("socket")
os.chdir(start)
note(tree, "out")

with tempfile.NamedTemporaryFile("w", delete=False) as file:
    json.dump(seen, file)
shutil.move(file.name, results / f"seen-{os.getpid()}.json")
if "wait" in sys.argv:
    time.sleep(600)

import torch  # noqa: E402

weight = torch.ones(4, requires_grad=True)
optimizer = torch.optim.SGD([weight], 0.1)
for batch in torch.utils.data.DataLoader(torch.ones(6, 4), num_workers=1):
    (weight * batch).sum().backward()
    optimizer.step()
    torch.save(weight, "out/latest.pt")
