"""A user's project whose worker is edited in place, as real ones are."""

import json

from conftest import PYTHON, SCRIPTED, git

EARNED = ("--require", "paired", "--strict")
SLOW_A = {"a": 0.06, "b": 0.04, "c": 0.03}


class ToyProject:
    def __init__(self, bench):
        self.bench = bench
        self.root = bench.folder = bench.folder / "project"
        self.root.mkdir()
        self.command = f"{PYTHON} -B toy.py"
        self.write(".gitignore", "record*.json\n")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def edit(self, code="", **script):
        """The scripted worker with this script built in. `code` may replace its `amend`."""
        source = SCRIPTED.read_text().replace("BUILT_IN = {}", f"BUILT_IN = {script!r}")
        self.write("toy.py", source.replace("\nhelper = None\n", f"\n{code}\nhelper = None\n"))

    def policy(self, *rules):
        rules = [rule | {"reason": "a test"} for rule in rules]
        self.write("baselines/policy.json", json.dumps({"rules": rules}))

    def commit(self):
        if not (self.root / ".git").exists():
            git(self.root, "init", "-q", "-b", "main")
        git(self.root, "add", "-A")
        git(self.root, "commit", "-qm", "a change")

    def head(self):
        return git(self.root, "rev-parse", "HEAD").decode().strip()

    def run(self, *arguments):
        return self.bench.run("--all", "--worker", self.command, *arguments)

    def accept(self, code="", **script):
        self.edit(code, **script)
        run = self.run()
        self.bench.accept(run)
        return run
