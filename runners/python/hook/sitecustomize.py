"""Python imports this at start-up, because `bench run --script` puts its folder on PYTHONPATH."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

from trainbench.agent import start

start.install()

# The interpreter may have a sitecustomize of its own, which this one has hidden.
_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != _here]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
if _hidden is not None and _hidden.loader is not None:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
