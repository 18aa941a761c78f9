"""Runs before the script. It must not import a framework: scripts set their variables first."""

from __future__ import annotations

import os
import sys
from time import perf_counter
from typing import TYPE_CHECKING, Any

from trainbench.agent import base_checkout, bytecode, seeds
from trainbench.agent.uploads import watch
from trainbench.runtime.imports import after_import

if TYPE_CHECKING:
    from trainbench.agent.session import Session

OWNER = "TRAINBENCH_CHANNEL_OWNER"
# These repeat channel.VARIABLE and loaded.SHARED. Those modules are slow to import, and a command
# that is timed as a whole needs neither.
PROTOCOL = "TRAINBENCH_PROTOCOL"
IMPORTS = "TRAINBENCH_IMPORTS"
STARTED = perf_counter()


def hook_torch(session: Session, torch: Any, importing_seconds: float) -> None:
    """Set-up is all that the script does until its first step ends, except for this import."""
    began = perf_counter()
    if tuple(map(int, torch.__version__.split(".")[:2])) < (2, 1):
        sys.exit(f"bench needs PyTorch 2.1 or later, and this is {torch.__version__}")
    from trainbench.agent.frameworks.pytorch import PyTorch

    seeds.seed(torch.manual_seed)
    session.adopt(PyTorch(session), importing_seconds + perf_counter() - began)


def hook_jax(session: Session, importing_seconds: float) -> None:
    from trainbench.agent.frameworks.xla import Jax

    session.adopt(Jax(session), importing_seconds)


def become_a_worker() -> None:
    import random

    from trainbench.agent.frameworks import keras_steps
    from trainbench.agent.session import Session
    from trainbench.agent.steps import function

    # A launcher written in Python closes the protocol's descriptors in what it starts. The
    # process that trains then opens the launcher's, through /proc.
    session = Session(int(os.environ.setdefault(OWNER, str(os.getpid()))), STARTED)
    session.hook()
    seeds.seed(random.seed)
    after_import("numpy.random", lambda module, _: seeds.seed(module.seed))
    after_import("torch", lambda torch, seconds: hook_torch(session, torch, seconds))
    after_import("jax", lambda _, seconds: hook_jax(session, seconds))
    after_import("keras", lambda keras, _: keras_steps.hook(keras, session))
    if ":" in session.step and session.step != keras_steps.BATCH_ENDS:
        function.hook(session.step, session.function_returned)


def install() -> None:
    if watch.VARIABLE in os.environ:
        watch.withhold(os.path.abspath(os.environ[watch.VARIABLE]))
    if PROTOCOL in os.environ:
        from trainbench.agent.distributed import node_agent

        node_agent.restart_if_remote(OWNER, IMPORTS)
    bytecode.keep_in_cache()
    if base_checkout.TODAY in os.environ:
        base_checkout.redirect_imports()
    if IMPORTS in os.environ:
        from trainbench.runtime import loaded

        loaded.report_to_parent()
    if PROTOCOL in os.environ:
        become_a_worker()
