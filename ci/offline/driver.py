"""Runs stages within their limits, over as many calls as they need, and keeps a summary.

A host may stop a call at any moment, and return only a few files as they are by then. So all stages
write to one log as they run, and the summary and the records are kept up to date beside it.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

STAGES_REMAIN = 75
GRACE_SECONDS = 3


@dataclass(frozen=True)
class Stage:
    name: str
    command: str  # for bash
    limit: float  # in seconds, after which none of it runs
    within: float | None = None  # the seconds that its line allows
    status: int = 0  # the exit status that its line asks for
    fault: Callable[[], str] = str  # says what is wrong with its output, if anything
    essential: bool = False  # whether its failure stops the run


@dataclass(frozen=True)
class Result:
    status: int
    seconds: float
    missed: str  # why it missed its line, or nothing


Group = list[Stage]  # The stages of a group run at the same time.


def limit_of(group: Group) -> float:
    return max(stage.limit for stage in group)


class Running:
    """A stage's processes, which `close` ends."""

    def __init__(self, stage: Stage, output: Path, log: Path) -> None:
        self.stage, self.started, self.stopped = stage, time.monotonic(), False
        self.log, self.partial_line = log, b""
        # A file, unlike a pipe, never makes a timed program wait for its reader.
        with output.open("w") as file:
            print(f"$ {stage.command}", file=file, flush=True)
            # The trap keeps the shell waiting while `bench` saves its record after a SIGTERM.
            self.process = subprocess.Popen(
                ["bash", "-c", f"trap : TERM; {stage.command}"],
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        self.output = output.open("rb")

    def write_log(self, last: bool = False) -> None:
        """Each line names its stage, because the lines of a group's stages are interleaved."""
        *lines, self.partial_line = (self.partial_line + self.output.read()).split(b"\n")
        if last and self.partial_line:
            lines.append(self.partial_line)
        if lines:
            with self.log.open("ab") as log:
                log.writelines(b"%b: %b\n" % (self.stage.name.encode(), line) for line in lines)

    def send(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def close(self) -> None:
        if self.output.closed:
            return
        self.send(signal.SIGKILL)
        self.process.wait()
        self.write_log(last=True)
        self.output.close()

    def poll(self) -> Result | None:
        self.write_log()
        seconds, limit = time.monotonic() - self.started, self.stage.limit
        if self.process.poll() is not None or seconds >= limit:
            self.stopped |= self.process.returncode is None
            self.close()
            code = self.process.returncode
            status = code if code >= 0 else 128 - code
            return Result(status, seconds, self.why_missed(status, seconds))
        if not self.stopped and seconds >= limit - min(GRACE_SECONDS, limit / 4):
            self.stopped = True
            self.send(signal.SIGTERM)
        return None

    def why_missed(self, status: int, seconds: float) -> str:
        stage = self.stage
        if self.stopped:
            return f"stopped to keep its limit of {stage.limit:g} s"
        if status != stage.status:
            return f"it should exit {stage.status}"
        try:
            if fault := stage.fault():
                return fault
        except (OSError, ValueError, LookupError) as error:
            return f"its output cannot be read: {error!r}"
        if stage.within is not None and seconds > stage.within:
            return f"it should take at most {stage.within:g} s"
        return ""


class Driver:
    """`state` outlives a call, and `out` need not. What stages put in `state/kept` is returned."""

    def __init__(self, groups: list[Group], state: Path, out: Path) -> None:
        self.groups, self.state, self.out = groups, state, out
        for folder in (state / "stages", state / "kept" / "records", out):
            folder.mkdir(parents=True, exist_ok=True)

    def mark(self, stage: Stage) -> Path:
        return self.state / "stages" / f"{stage.name}.json"

    def result(self, stage: Stage) -> Result | None:
        mark = self.mark(stage)
        return Result(**json.loads(mark.read_text())) if mark.exists() else None

    def met(self, stage: Stage) -> bool:
        result = self.result(stage)
        return result is not None and not result.missed

    def row(self, stage: Stage) -> str:
        result = self.result(stage)
        if result is None:
            return f"{stage.name:<24}{'':>14}  not run"
        line = f"MISSED: {result.missed}" if result.missed else "met"
        if not result.missed and stage.within is not None:
            line += f", within {stage.within:g} s"
        return f"{stage.name:<24}{result.status:>5}{result.seconds:>9.1f}  {line}"

    def publish(self) -> str:
        rows = [self.row(stage) for group in self.groups for stage in group]
        summary = "\n".join([f"{'stage':<24}{'exit':>5}{'seconds':>9}  line", *rows])
        (self.out / "summary.txt").write_text(summary + "\n")
        return summary

    def run_group(self, group: Group) -> None:
        print("===", *(stage.name for stage in group), flush=True)
        with contextlib.ExitStack() as stack:
            running = []
            for stage in group:
                output = self.mark(stage).with_suffix(".log")
                running.append(Running(stage, output, self.out / "offline.log"))
                stack.callback(running[-1].close)
            while running:
                time.sleep(0.02)
                for one in running.copy():
                    if result := one.poll():
                        running.remove(one)
                        self.mark(one.stage).write_text(json.dumps(asdict(result)))
                        print(self.row(one.stage), flush=True)
                        self.publish()
        shutil.make_archive(str(self.out / "records"), "gztar", self.state / "kept")

    def run_groups(self, call_seconds: float) -> int:
        deadline, first = time.monotonic() + call_seconds, True
        for group in self.groups:
            # A failed build is tried again, so that a run can go on once its cause is fixed.
            due = [s for s in group if not (self.met(s) if s.essential else self.result(s))]
            if not due:
                continue
            # A stage is never cut by the end of a call, because its time would then mean nothing.
            if not first and time.monotonic() + limit_of(due) > deadline:
                return STAGES_REMAIN
            first = False
            self.run_group(due)
            if any(stage.essential and not self.met(stage) for stage in due):
                return 1
        return 0 if all(self.met(stage) for group in self.groups for stage in group) else 1

    def run(self, call_seconds: float) -> int:
        """Returns the call's exit status."""
        status = self.run_groups(call_seconds)
        print(f"\n{self.publish()}")
        if status == STAGES_REMAIN:
            print("Stages remain: call ci/offline/run again.")
        return status
