"""Takes the place of `bench` in the protocol of docs/reference/formats.md."""

import json
import os
import subprocess

from conftest import ROOT

# The shell moves the pipes to descriptors 3 and 4, which subprocess has no way to name.
ON_THE_PROTOCOLS_DESCRIPTORS = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "worker"]


def refuse(constant):
    raise ValueError(f"{constant} is not JSON")


class Conversation:
    def __init__(self, *command):
        variables = {"TRAINBENCH_PROTOCOL": "3,4", "PYTHONPATH": str(ROOT / "runners" / "python")}
        self.process = subprocess.Popen(
            [*ON_THE_PROTOCOLS_DESCRIPTORS, *command],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def send(self, op, **fields):
        print(json.dumps({"op": op, **fields}), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        assert line, f"the worker ended with status {self.process.wait()}"
        return json.loads(line, parse_constant=refuse)

    def open(self, device="cpu", data=""):
        return self.send("open", setup={"device": device, "threads": 1, "data": data})

    def ask(self, op, case, scale="smoke", **fields):
        """`case` is an id, such as products/impl=looped/count=2."""
        suite, *axes = case.split("/")
        key = {"suite": suite, "scale": scale, "axes": dict(axis.split("=") for axis in axes)}
        return self.send(op, key=key, **fields)
