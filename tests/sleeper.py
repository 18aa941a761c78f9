"""A repository whose training script only sleeps, so that a verdict takes about a second."""

import os
import sys
from pathlib import Path

from conftest import git

JOB = '[jobs.{name}]\nscript = "{script}"\nstep = "train:step"\nsteps = {steps}\n{more}\n'


def job(name="train", script="python train.py", steps=10, more=""):
    return JOB.format(name=name, script=script, steps=steps, more=more)


class Sleeper:
    def __init__(self, bench):
        self.bench = bench
        self.top = bench.folder
        self.root = bench.folder = bench.folder / "project"
        self.root.mkdir()
        self.put_on_path(Path(sys.executable).parent)
        bench.env["XDG_STATE_HOME"] = str(self.top / "state")
        git(self.root, "init", "-qb", "main")
        self.ignore("record*.json", "__pycache__/")
        self.jobs(job())
        self.script(3)

    def put_on_path(self, folder):
        self.bench.env["PATH"] = f"{folder}{os.pathsep}{self.bench.env['PATH']}"

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def ignore(self, *patterns):
        with open(self.root / ".gitignore", "a") as file:
            print(*patterns, sep="\n", file=file)

    def jobs(self, *jobs):
        self.write("trainbench.toml", "".join(jobs))

    def script(self, milliseconds, setup="", each=""):
        step = f"def step(): time.sleep({milliseconds} / 1000)"
        loop = f"for i in range(10**6):\n    step()\n    {each}"
        self.write("train.py", f"import os, sys, time\n{setup}\n{step}\n{loop}\n")

    def commit(self):
        git(self.root, "add", "-A")
        git(self.root, "commit", "-qm", "a change", "--allow-empty")

    def branch(self):
        self.commit()
        git(self.root, "checkout", "-qB", "change")

    def merge(self):
        self.commit()
        git(self.root, "branch", "-f", "main")

    def gate(self, *arguments):
        self.commit()
        return self.bench.run("--against", "main", *arguments)
