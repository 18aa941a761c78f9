"""Steps that show what a script learns, with no observer in the way.

The observer runs compiled code eagerly, so a profile cannot tell what compiling does to the losses.
Nothing may be timed afterwards: weighing frees large blocks, and glibc then keeps more memory.
"""

from __future__ import annotations

import contextlib
from typing import Callable, Iterator

from trainbench.channel import Message
from trainbench.script.losses import Losses
from trainbench.script.training import Holder, Training


class Rehearsal:
    def __init__(
        self,
        request: Message,
        losses: Losses,
        holder: Holder | None,
        after_step: Callable[[], None],
    ) -> None:
        nudge = request.get("nudge", {})
        self._training = Training(nudge.get("rounding", 0), nudge.get("seed", 0))
        self._losses = losses
        self._steps_left: int = request["steps"]
        self._after_step = after_step
        self._readable = True
        if holder:
            self.updated(holder)
        self._note_step()  # the first, which has just ended

    def updated(self, holder: Holder, _leads: bool = True) -> None:
        if self._steps_left:
            with self._reading():
                self._training.updated(holder)

    def _note_step(self) -> None:
        with self._reading():
            self._training.end_step(self._losses.take())

    def end_step(self) -> Message | None:
        self._note_step()
        self._after_step()
        self._steps_left -= 1
        if self._steps_left:
            return None
        learnt = self._readable and self._training.has_anything()
        return {"training": self._training.message(set())} if learnt else {}

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Some kinds of weight cannot be read, and that must not end the script."""
        try:
            yield
        except (RuntimeError, TypeError, ValueError):
            self._readable = False
