"""Finds the levers in trainbench/levers, and asks or pulls those that `bench tune` names."""

from __future__ import annotations

import dataclasses
import importlib
import pkgutil
from types import ModuleType
from typing import Any

import torch

from trainbench.runtime.channel import Message
from trainbench.runtime.sources import source_of
from trainbench.tune.script_objects import Scene

VARIABLE = "TRAINBENCH_LEVERS"  # the names to pull, with commas between them
ASK = "?"  # in their place: pull none, and say which could be


class Panel:
    def __init__(self, package: ModuleType, names: str) -> None:
        self._package = package
        self._asked = names == ASK
        self.scene = Scene(names_models=self._asked)
        self.scene.watch()
        for name in filter(None, [] if self._asked else names.split(",")):
            self._lever(name).pull(self.scene)

    def offers(self, device: torch.device) -> list[Message]:
        self.scene.device = device
        files = pkgutil.iter_modules(self._package.__path__) if self._asked else ()
        return [{"name": file.name, **self._offer_of(file.name)} for file in files]

    def _lever(self, name: str) -> Any:
        return importlib.import_module(f"{self._package.__name__}.{name}")

    def _offer_of(self, name: str) -> Message:
        try:
            offer = self._lever(name).offer(self.scene)
        except Exception as error:  # one lever must not cost the others their turn
            offer = f"it could not look at this script: {error!r}"
        if isinstance(offer, str):
            return {"unfit": offer}
        source = source_of(offer.location) if offer.location else ""
        return {**dataclasses.asdict(offer), "source": source}
