"""Names modules and weights as the script spells them: its variable, then PyTorch's name."""

from __future__ import annotations

import gc
from typing import Iterator

import torch
from torch.jit import ScriptModule
from torch.nn import Module

from trainbench.runtime.sources import live_user_frames

is_compiling = getattr(torch.compiler, "is_compiling", None) or torch._utils.is_compiling


def _variables() -> dict[int, str]:
    variables: dict[int, str] = {}
    for frame in live_user_frames():
        for name, value in [*frame.f_globals.items(), *frame.f_locals.items()][::-1]:
            if name != "self":
                variables[id(value)] = name
    return variables


def _outermost(variables: dict[int, str]) -> Iterator[tuple[str, Module]]:
    modules = [m for m in gc.get_objects() if issubclass(type(m), Module)]
    modules = [module for module in modules if "_modules" in vars(module)]
    inner = {id(child) for module in modules for child in module._modules.values()}
    for module in sorted(modules, key=lambda module: id(module) not in variables):
        if id(module) not in inner:
            yield variables.get(id(module), type(module).__name__), module


def names_of_weights() -> dict[int, str]:
    variables = _variables()
    names: dict[int, str] = {}
    for prefix, module in _outermost(variables):
        for name, weight in Module.named_parameters(module, prefix):
            names.setdefault(id(weight), name.replace("._orig_mod", ""))
    return {**variables, **names}


def is_a_model(module: Module) -> bool:
    """A model holds weights. A transform or a loss that stands alone is a module and no model."""
    return any(
        any(w is not None for w in part._parameters.values()) or hasattr(part, "_packed_params")
        for part in Module.modules(module)
    ) or isinstance(module, ScriptModule)


def parts_of_models() -> dict[int, str]:
    return _parts_of(_outermost(_variables()))


def parts_held_by_variables() -> dict[int, str]:
    """Names only what a variable holds, so that each name can be written in the script."""
    variables = _variables()
    return _parts_of(named for named in _outermost(variables) if id(named[1]) in variables)


def _parts_of(outermost: Iterator[tuple[str, Module]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for prefix, module in outermost:
        if is_a_model(module):
            for name, part in Module.named_modules(module, prefix=prefix):
                names.setdefault(id(part), name.replace("._orig_mod", ""))
    return names
