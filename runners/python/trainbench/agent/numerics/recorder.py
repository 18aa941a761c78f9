"""Records a launch's losses, which weights get gradients, and the norm of each weight.

Reading a value makes the host wait for the device, and would change the time of a step. So a step
only leaves small tensors behind, and they are read between turns.
"""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass, field
from typing import Any, Callable, Iterable, Protocol, TypeVar

import torch

from trainbench.profiler.operators.gradients import graph_of
from trainbench.runtime.channel import Message
from trainbench.runtime.models import names_of_weights

NORM_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
MIN_PERTURBATION = 1e-6  # This is a few times the rounding error of float32.
TF32_ROUNDING = 2**-10
# A weight is measured so many values at a time, so that it adds little to the job's peak memory.
HOST_PIECE = 1 << 17
DEVICE_PIECE = 1 << 22


@dataclass
class Weight:
    tensor: torch.Tensor
    learns: bool = False
    had_gradient: torch.Tensor | None = None  # This covers the steps since it was last read.
    norms: dict[int, float] = field(default_factory=dict)


class ManualWeights:
    """Stands in for an optimizer, and holds the weights that a backward pass has reached."""

    def __init__(self, losses: Any) -> None:
        given = losses if isinstance(losses, (list, tuple)) else [losses]
        nodes = graph_of(loss for loss in given if isinstance(loss, torch.Tensor))
        weights = [node.weight for node in nodes if node.weight is not None]
        self.param_groups = [{"params": [weight for weight in weights if weight.grad is not None]}]


class WeightOwner(Protocol):
    param_groups: list[dict[str, Any]]


Result = TypeVar("Result")


def own_part(tensor: torch.Tensor) -> torch.Tensor:
    """Returns this rank's shard, because reading a sharded weight whole would be a collective."""
    return getattr(tensor, "_local_tensor", tensor)


def squares_of(tensor: torch.Tensor) -> torch.Tensor:
    values = own_part(tensor).detach().flatten()
    pieces = torch.split(values, HOST_PIECE if values.is_cpu else DEVICE_PIECE)
    return torch.stack([piece.abs().double().square().sum() for piece in pieces]).sum()


def norm_from(squares: torch.Tensor) -> float:
    norm = math.sqrt(float(squares))
    return norm if math.isfinite(norm) else 0


def norm_of(tensor: torch.Tensor) -> float:
    return norm_from(squares_of(tensor))


def rounding_of(kinds: Iterable[torch.dtype]) -> float:
    return max((torch.finfo(kind).eps for kind in kinds if kind.is_floating_point), default=0)


def survives_unreadable_weights(method: Callable[..., Result]) -> Callable[..., Result | None]:
    """Some kinds of weight cannot be read, and that must not end the script."""

    def guarded(recorder: NumericsRecorder, *args: Any) -> Result | None:
        try:
            return method(recorder, *args)
        except (RuntimeError, TypeError, ValueError):
            recorder.readable = False
            return None

    return guarded


class NumericsRecorder:
    """A perturbed run moves its weights a little, which shows how far rounding alone can go."""

    def __init__(self, perturbation: Message) -> None:
        self.readable = True
        self._perturbation: float = perturbation.get("rounding", 0)
        self._seed: int = perturbation.get("seed", 0)
        self._last_step: float = perturbation.get("steps", math.inf)
        self._generators: dict[torch.device, torch.Generator] = {}
        self._weights: dict[int, Weight] = {}
        self._copied: dict[int, torch.nn.Module] = {}
        self._names: dict[int, str] = {}
        self._losses: list[float | None] = []
        self._rng_digest = ""
        self._unread_losses: list[list[torch.Tensor]] = []
        self._unread_squares: list[tuple[Weight, int, torch.Tensor]] = []

    def is_complete(self) -> bool:
        return len(self._losses) + len(self._unread_losses) >= self._last_step

    @survives_unreadable_weights
    def updated(self, optimizer: WeightOwner) -> None:
        if (model := getattr(optimizer, "copied_from", None)) is not None:
            self._copied[id(model)] = model
        for group in optimizer.param_groups:
            for tensor in group["params"]:
                weight = self._weights.get(id(tensor))
                if weight is None:
                    weight = self._weights[id(tensor)] = Weight(tensor)
                if not weight.learns and tensor.grad is not None:
                    self._note_gradient(weight, tensor.grad)

    @staticmethod
    def _note_gradient(weight: Weight, gradient: torch.Tensor) -> None:
        if gradient.is_sparse:
            weight.learns = True
        else:
            found, earlier = own_part(gradient).any(), weight.had_gradient
            weight.had_gradient = found if earlier is None else found | earlier

    @survives_unreadable_weights
    def read(self) -> None:
        """Fetches what the steps left on the device. That waits for it, so no clock may run."""
        unread, self._unread_losses = self._unread_losses, []
        self._losses += [sum(map(float, terms)) if terms else None for terms in unread]
        while self._unread_squares:
            weight, step, squares = self._unread_squares.pop()
            weight.norms[step] = norm_from(squares)
        for weight in self._weights.values():
            if weight.had_gradient is not None:
                weight.learns, weight.had_gradient = bool(weight.had_gradient), None

    @survives_unreadable_weights
    def end_step(self, losses: list[torch.Tensor]) -> bool:
        """Returns whether it was quick. Going over the weights is too slow to count in a step."""
        self._unread_losses.append(losses)
        step = len(self._losses) + len(self._unread_losses)
        if step not in NORM_STEPS and not self._perturbation:
            return True
        if step == 1:
            self._names = names_of_weights()
        if step == 2:
            state = torch.get_rng_state().tolist()
            self._rng_digest = hashlib.sha256(bytes(state)).hexdigest()[:16]
        trained = [weight for weight in self._weights.values() if weight.tensor.requires_grad]
        for weight in trained if step in NORM_STEPS else ():
            self._unread_squares.append((weight, step, squares_of(weight.tensor)))
        # Rounding errors are new in each step, whereas perturbations would add up.
        size = max(MIN_PERTURBATION, self._perturbation / 2 if step == 1 else 0)
        for weight in trained if self._perturbation else ():
            self._move(own_part(weight.tensor).data, size)
        return False

    def _move(self, values: torch.Tensor, size: float) -> None:
        if values.device not in self._generators:  # The script's own generator must not advance.
            generator = torch.Generator(values.device).manual_seed(self._seed)
            self._generators[values.device] = generator
        rng = self._generators[values.device]
        noise = torch.randn(values.shape, generator=rng, device=values.device)
        values.add_(noise.mul_(size).mul(values))

    def _rounding(self, kinds: set[torch.dtype]) -> float:
        on_cuda = any(weight.tensor.is_cuda for weight in self._weights.values())
        uses_tf32 = on_cuda and torch.cuda.get_device_capability()[0] >= 8
        return max(rounding_of(kinds), TF32_ROUNDING if uses_tf32 else 0)

    def message(self) -> Message:
        self.read()
        has_anything = self._weights or any(loss is not None for loss in self._losses)
        training = self._training() if self.readable and has_anything else None
        return {"training": training} if training else {}

    @survives_unreadable_weights
    def _training(self) -> Message:
        steps = [step for step in NORM_STEPS if step <= len(self._losses)]
        kinds = {weight.tensor.dtype for weight in self._weights.values() if weight.learns}
        losses = [loss or 0 for loss in self._losses] if set(self._losses) != {None} else []
        return {
            "losses": [loss if math.isfinite(loss) else None for loss in losses],
            "weighed_after": steps,
            "weights": self._originals() if self._copied else self._measured(steps),
            "rounding": self._rounding(kinds),
            "weight_rounding": rounding_of(kinds),
            "chance": self._rng_digest,
        }

    def _measured(self, steps: list[int]) -> list[Message]:
        return [
            {
                "name": self._names.get(key, f"weight {number}"),
                "size": weight.tensor.numel(),
                "learns": weight.learns,
                "norms": [weight.norms.get(step, 0) for step in steps if weight.learns],
            }
            for number, (key, weight) in enumerate(self._weights.items(), 1)
        ]

    def _originals(self) -> list[Message]:
        """Lists the model's own weights, with no norms. DeepSpeed's copies are joined, padded and
        sharded group by group, so their sizes and norms change with the grouping alone."""
        return [
            {
                "name": self._names.get(id(weight), name),
                "size": getattr(weight, "ds_numel", weight.numel()),
                "learns": weight.requires_grad,
                "norms": [],
            }
            for model in self._copied.values()
            for name, weight in model.named_parameters()
        ]
