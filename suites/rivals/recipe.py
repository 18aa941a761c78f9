"""LibTorch's data and training settings, in PyTorch's terms."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from networks import Quantiser, network_for
from torch import Tensor, nn

Step = Callable[[], Any]
SIDE = 32


class Batches(nn.Module):
    """Gathers and augments a batch on the device, from the tables of a BatchPlan."""

    def __init__(self, given: dict[str, Any], dequantises: bool, channels_last: bool) -> None:
        super().__init__()
        self.pixels: Tensor = nn.Buffer(given["pixels"])
        self.labels: Tensor = nn.Buffer(given["labels"])
        self.augments = "moves" in given
        if self.augments:
            self.moves: Tensor = nn.Buffer(given["moves"])
            self.holes: Tensor = nn.Buffer(given["holes"])
        self.dequantises = dequantises
        self.precision = torch.bfloat16 if given["bfloat16"] else torch.float32
        self.layout = torch.channels_last if channels_last else torch.contiguous_format

    def forward(self, choices: Tensor) -> tuple[Tensor, Tensor]:
        chosen, move, hole = choices
        if self.augments:
            places = self.moves.index_select(0, move).maximum(self.holes.index_select(0, hole))
            places = places.add(chosen[:, None], alpha=self.pixels.shape[1])
            packed = self.pixels.flatten(0, 1).index_select(0, places.flatten())
        else:
            packed = self.pixels.index_select(0, chosen)
        packed = packed.view(-1, SIDE, SIDE, 3)
        if self.dequantises:
            images = torch.rand(packed.shape, device=packed.device).add_(packed).div_(256)
        else:
            images = packed.to(self.precision).sub_(120).div_(64)
        images = images.permute(0, 3, 1, 2).contiguous(memory_format=self.layout)
        return images, self.labels.index_select(0, chosen)


class Loss(nn.Module):
    """Goes from a row of choices to the loss, so that a compiler sees the data's kernels too."""

    def __init__(self, batches: Batches, network: nn.Module) -> None:
        super().__init__()
        self.batches, self.network = batches, network

    def forward(self, choices: Tensor) -> Any:
        halves = self.batches.precision == torch.bfloat16
        with torch.autocast(choices.device.type, torch.bfloat16, enabled=halves):
            return self.network(*self.batches(choices))


@dataclass
class Recipe:
    model: Loss
    optimizer: torch.optim.Optimizer
    choices: Tensor  # Each step has a row.
    rates: Iterator[float]
    max_gradient_norm: float  # 0 does not clip.
    quantisers: list[Quantiser]

    def rows(self) -> Iterator[Tensor]:
        return itertools.cycle(self.choices.unbind())

    def set_next_rate(self) -> None:
        self.optimizer.param_groups[0]["lr"] = next(self.rates)

    def move_codes(self) -> None:
        for quantiser in self.quantisers:
            quantiser.move_codes()


def recipe_for(work: str, given: dict[str, Any], device: torch.device, tuned: bool) -> Recipe:
    batches = Batches(given, dequantises=work.startswith("glow"), channels_last=tuned)
    model = Loss(batches, network_for(work, given)).to(device)
    model.network.to(memory_format=batches.layout)  # type: ignore[call-overload]
    fused = tuned or None  # False would also switch off the default's foreach.
    optimizer: torch.optim.Optimizer
    if "momentum" in given:
        settings = {name: given[name] for name in ("momentum", "weight_decay")}
        optimizer = torch.optim.SGD(model.parameters(), fused=fused, **settings)
    else:
        optimizer = torch.optim.Adam(model.parameters(), fused=fused)
    rates = given["rates"].tolist()
    return Recipe(
        model,
        optimizer,
        given["choices"].to(device),
        itertools.chain(rates, itertools.repeat(rates[-1])),
        given["max_gradient_norm"],
        [module for module in model.modules() if isinstance(module, Quantiser)],
    )
