"""Defines what a lever sees of a script's first step, and what it suggests in return.

Nothing here stays in the way of later steps, which are the ones that are timed.
"""

from __future__ import annotations

import functools
import inspect
import re
import sys
from dataclasses import dataclass, field
from typing import Any, Callable

import torch
from torch.nn import Module
from torch.optim import Optimizer
from torch.utils.data import DataLoader

from trainbench.runtime import sources
from trainbench.runtime.models import is_a_model, is_compiling, parts_held_by_variables

COMPUTE_PHASES = ("forward", "backward")
ALL_PHASES = ("data", "transfer", "forward", "backward", "optimizer", "evaluation", "other")


@dataclass
class Suggestion:
    edit: str  # This tells the user what to change by hand for the same effect.
    location: str
    # `bench tune` tries first what fixes a finding, and then what stands to save most.
    findings: tuple[str, ...] = ()
    phases: tuple[str, ...] = ()  # It may shorten these. With none, only a finding calls for it.
    saving: float = 0.1  # This is a guess at the share of those phases that it saves.
    changes_numerics: bool = False
    acts_late: bool = False  # It acts from the second epoch, so the numerics check must run longer.
    # The script must be started with these.
    variables: dict[str, str] = field(default_factory=dict)


def amend_arguments(kind: Any, amend: Callable[[dict[str, Any]], None]) -> None:
    """Lets a lever change the arguments of a constructor, however the script spells them."""
    construct = kind.__init__
    signature = inspect.signature(construct)

    @functools.wraps(construct)
    def construct_amended(*args: Any, **kwargs: Any) -> None:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        amend(bound.arguments)
        construct(*bound.args, **bound.kwargs)

    kind.__init__ = construct_amended


def _call_modules_with(call: Callable[..., Any]) -> None:
    Module.__call__ = call  # type: ignore[method-assign]


class ScriptObjects:
    def __init__(self, names_models: bool) -> None:
        self._names_models = names_models  # Naming them is slow, so it is done only on request.
        self.imported_at = sources.user_location()
        self.device = torch.device("cpu")
        self.models: list[Module] = []  # The script itself calls these.
        self.optimizers: list[Optimizer] = []
        self.loaders: list[DataLoader[Any]] = []  # Those that the script has drawn from come first.
        self._made_loaders: list[DataLoader[Any]] = []
        self.autocasts = False
        self.anomaly_mode = False
        self.at_first_call: list[Callable[[Module], object]] = []
        self.after_first_step: list[Callable[[], object]] = []
        self._lines: dict[int, str] = {}
        self._calls: dict[int, str] = {}
        self._names: dict[int, str] = {}
        self._watching = True
        self._call = Module.__call__

    def watch(self) -> None:
        for kind in (Module, Optimizer, DataLoader):
            self._before(kind, "__init__", self._constructed)
        self._before(DataLoader, "__iter__", self._drawn_from)
        self._watch_calls()

    def first_step_ended(self, device: torch.device) -> None:
        self.device, self._watching = device, False
        for loader in self._made_loaders if self.loaders else ():
            self._drawn_from(loader)  # A lever changes the unused ones too, such as validation's.
        _call_modules_with(self._call)
        while self.after_first_step:
            self.after_first_step.pop(0)()

    def line_of(self, made: object) -> str:
        return self._lines.get(id(made), "")

    def line_of_call(self, model: Module) -> str:
        return self._calls[id(model)]

    def pass_to_each(self, loaders: list[DataLoader[Any]], argument: str) -> str:
        lines = list(dict.fromkeys(map(self.line_of, loaders)))
        if len(lines) == 1:
            return f"Pass {argument} to the DataLoader."
        return f"Pass {argument} to each DataLoader: {', '.join(filter(None, lines))}."

    def line_matching(self, pattern: str) -> str:
        return sources.line_matching(pattern, [sources.main_program()])

    def on_each_model(self, statement: str) -> str:
        """Repeats `statement` with the script's own name for each model in the place of {}."""
        return "; ".join(map(statement.format, dict.fromkeys(map(self._name_of, self.models))))

    def _name_of(self, model: Module) -> str:
        if id(model) in self._names:
            return re.sub(r"\.(\d+)", r"[\1]", self._names[id(model)])
        made = self.line_of(model)
        return f"<the {type(model).__name__}{made and ' of ' + made}>"

    def last_model_line(self) -> str:
        """Finds the line that made the last model, or the larger model that it is named after."""
        whole = self._names.get(id(self.models[-1]), "").partition(".")[0]
        named = (key for key, name in self._names.items() if name == whole)
        return self._lines.get(next(named, id(self.models[-1])), "")

    def convolves(self) -> bool:
        planar = (torch.nn.Conv2d, torch.nn.ConvTranspose2d)
        return any(isinstance(part, planar) for model in self.models for part in model.modules())

    def _before(self, kind: Any, name: str, note: Callable[[Any], None]) -> None:
        original = getattr(kind, name)

        @functools.wraps(original)
        def noting(made: Any, *args: Any, **kwargs: Any) -> Any:
            if not is_compiling() and self._watching:
                note(made)
            return original(made, *args, **kwargs)

        setattr(kind, name, noting)

    def _constructed(self, made: object) -> None:
        def is_its_own(frame: Any) -> bool:
            return frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is made

        callers = (frame for frame in sources.user_frames(sys._getframe()) if not is_its_own(frame))
        self._lines[id(made)] = sources.location(next(callers, None))
        if isinstance(made, Optimizer):
            self.optimizers.append(made)
        if isinstance(made, DataLoader):
            self._made_loaders.append(made)

    def _drawn_from(self, loader: DataLoader[Any]) -> None:
        if loader not in self.loaders:
            self.loaders.append(loader)

    def _watch_calls(self) -> None:
        """The wrapper steps aside during a call, so it sees only the outermost ones, and
        torch.compile never meets it inside a model."""

        def call(module: Module, *args: Any, **kwargs: Any) -> Any:
            if is_compiling():
                return self._call(module, *args, **kwargs)
            _call_modules_with(self._call)
            try:
                self._called(module)
                return self._call(module, *args, **kwargs)
            finally:
                if self._watching:
                    _call_modules_with(call)

        _call_modules_with(call)

    def _called(self, module: Module) -> None:
        if any(module is model for model in self.models) or not is_a_model(module):
            return
        self.models.append(module)
        self._calls[id(module)] = sources.user_location()
        if self._names_models and id(module) not in self._names:
            self._names.update(parts_held_by_variables())  # They are in view only now.
        self.autocasts |= torch._C._is_any_autocast_enabled()
        self.anomaly_mode |= torch.is_anomaly_enabled()
        for act in self.at_first_call:
            act(module)
