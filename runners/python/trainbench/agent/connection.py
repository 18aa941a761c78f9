"""Connects a script to `bench`, over the pipes or as one rank of a distributed job."""

from __future__ import annotations

import json
import os
import threading
from typing import Callable

from trainbench.agent.distributed.coordinator import CoordinatorClient, connect_to_bench
from trainbench.agent.frameworks.base import StepSource
from trainbench.runtime.channel import Channel, Message
from trainbench.runtime.config import config
from trainbench.runtime.loaded import LoadedFiles
from trainbench.suite import SCALES

NO_MORE_STEPS = {"status": "skipped", "message": "the script ended before it had taken those steps"}


def handshake_for(source: StepSource, used_for_detection: bool) -> Message:
    suite = {
        "name": "script",
        "question": "How fast is this training script?",
        "axes": [{"name": "command", "choices": [config().script]}],
        "scales": {scale: {"effort": scale} for scale in SCALES},
        "sampling": "stretch",
    }
    step = {"step": source.kind, "step_name": source.name, "spent": used_for_detection}
    return {"greeting": {**source.framework.handshake([suite]), **step}}


def answer_to_open(source: StepSource, request: Message, used_for_detection: bool) -> Message:
    asked, device = request["setup"]["device"], source.framework.device()
    if asked not in ("auto", device.split(":")[0], device):
        message = f"--device asks for {asked}, and the script trains on {device}"
        return {"status": "invalid", "message": message + "; a script chooses its own device"}
    return handshake_for(source, used_for_detection)


def needs_steps(request: Message) -> bool:
    return request["op"] in ("sample", "profile", "trace") or bool(request.get("steps"))


class Connection:
    def __init__(self, channel_owner: int) -> None:
        self.used_for_detection = False  # If so, no steps are left to time.
        self._owner = channel_owner
        self._loaded = LoadedFiles()
        self._channel: Channel | None = None
        self._handshake_done = False
        self._answering = threading.RLock()  # The script and the watchdog thread may both reply.

    def join(self, rank: int, size: int) -> None:
        self._channel = self._channel or CoordinatorClient(rank, size, self._loaded)

    def connect(self) -> Channel:
        # torchrun's ranks need no process group, and a remote process has no pipes.
        size = int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1
        if size > 1:
            self.join(int(os.environ["RANK"]), size)
        elif config().remote:
            get = os.environ.get
            self.join(int(get("SLURM_PROCID", 0)), int(get("SLURM_NTASKS", 1)))
        if self._channel is None:
            ends = ((3, os.O_RDONLY), (4, os.O_WRONLY))
            requests, replies = (os.open(f"/proc/{self._owner}/fd/{n}", how) for n, how in ends)
            self._channel = Channel(requests, replies, self._loaded)
        return self._channel

    def next_task(
        self, source: StepSource, reply: Message | None, answer: Callable[[Message], Message]
    ) -> Message:
        """Sends `reply`, and answers requests until one needs the script to go on."""
        bench, self._handshake_done = self.connect(), True
        if reply is not None:
            bench.reply(**reply)
        while not needs_steps(request := bench.receive()):
            if request["op"] == "open":
                bench.reply(**answer_to_open(source, request, self.used_for_detection))
            else:
                bench.reply(**answer(request))
        return request

    def final_reply(self, source: StepSource, reply: Message, then_exit: bool = False) -> None:
        with self._answering:
            if not self._handshake_done:  # `bench explain` still has two requests unread.
                self.next_task(source, None, lambda _: reply)
            self.connect().reply(**reply)
            while not then_exit:
                request = self.connect().receive()
                self.connect().reply(**(NO_MORE_STEPS if needs_steps(request) else {}))

    def send_fallback_handshake(self, source: StepSource) -> None:
        """Sends a handshake that counts only if the whole command ends without a better one."""
        fallback = handshake_for(source, used_for_detection=True)
        fallback.update(status="ok", loaded=self._loaded.new_files())
        with connect_to_bench() as bench:
            bench.sendall(f"offer {json.dumps(fallback)}\n".encode())
