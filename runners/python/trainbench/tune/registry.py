"""Finds the levers, and asks each for a suggestion or applies those that `bench tune` names."""

from __future__ import annotations

import dataclasses
import importlib
import pkgutil
from types import ModuleType
from typing import Any

import torch

from trainbench.runtime.channel import Message
from trainbench.runtime.sources import source_of
from trainbench.tune.lever import ScriptObjects

ASK = "?"  # In place of names, this applies no lever and asks which would fit.


class LeverRegistry:
    def __init__(self, package: ModuleType, names: str) -> None:
        self._package = package
        self._asked = names == ASK
        self.script = ScriptObjects(names_models=self._asked)
        self.script.watch()
        for name in filter(None, [] if self._asked else names.split(",")):
            self._lever(name).apply(self.script)

    def suggestions(self, device: torch.device) -> list[Message]:
        self.script.device = device
        files = pkgutil.iter_modules(self._package.__path__) if self._asked else ()
        return [{"name": file.name, **self._suggestion_of(file.name)} for file in files]

    def _lever(self, name: str) -> Any:
        return importlib.import_module(f"{self._package.__name__}.{name}")

    def _suggestion_of(self, name: str) -> Message:
        try:
            suggestion = self._lever(name).suggest(self.script)
        except Exception as error:  # one lever must not cost the others their turn
            suggestion = f"it could not look at this script: {error!r}"
        if isinstance(suggestion, str):
            return {"unfit": suggestion}
        source = source_of(suggestion.location) if suggestion.location else ""
        return {**dataclasses.asdict(suggestion), "source": source}
