"""Runs before the script. It must not import a framework: scripts set their variables first."""

from __future__ import annotations

import os
import sys
from time import perf_counter
from typing import TYPE_CHECKING, Any

from trainbench.agent import base_checkout, bytecode, seeds
from trainbench.agent.uploads import watch
from trainbench.runtime.config import PROTOCOL, Config, config, pass_on
from trainbench.runtime.imports import after_import

if TYPE_CHECKING:
    from trainbench.agent.session import Session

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


def become_a_worker(settings: Config) -> None:
    import random

    from trainbench.agent.connection import Connection
    from trainbench.agent.frameworks import keras_steps
    from trainbench.agent.session import Session
    from trainbench.agent.steps import function

    # A launcher written in Python closes the protocol's descriptors in what it starts. The
    # process that trains then opens the launcher's, through /proc.
    owner = settings.channel_owner or os.getpid()
    pass_on(channel_owner=owner)
    session = Session(settings, Connection(owner), STARTED)
    session.hook()
    session.job.hook(bool(settings.samples_lines))
    seeds.seed(random.seed)
    after_import("numpy.random", lambda module, _: seeds.seed(module.seed))
    after_import("torch", lambda torch, seconds: hook_torch(session, torch, seconds))
    after_import("jax", lambda _, seconds: hook_jax(session, seconds))
    after_import("keras", lambda keras, _: keras_steps.hook(keras, session))
    if ":" in session.step and session.step != keras_steps.BATCH_ENDS:
        function.hook(session.step, session.function_returned)


def install() -> None:
    """Imports each part only if it is needed, since a command timed as a whole pays for them."""
    settings = config()
    if settings.uploads_log is not None:
        watch.withhold(os.path.abspath(settings.uploads_log))
    if PROTOCOL in os.environ and settings.supervisor:
        from trainbench.agent.distributed import node_agent

        node_agent.restart_if_remote(settings.supervisor, settings.node_agent)
    if settings.bytecode_folder:
        bytecode.keep_in_cache(settings.bytecode_folder)
    if settings.head_root is not None:
        base_checkout.BaseCheckoutFinder(settings.head_root, settings.base_root).install()
    if settings.imports_log:
        from trainbench.runtime import loaded

        loaded.report_to_parent()
    if PROTOCOL in os.environ:
        become_a_worker(settings)
