"""Keras 3 has optimizers of its own. On JAX, its jitted step is found like any other."""

from __future__ import annotations

import functools
import weakref
from typing import Any

from trainbench.agent.frameworks.base import StepListener, StepSource
from trainbench.agent.steps import function

BATCH_ENDS = "keras.callbacks:CallbackList.on_train_batch_end"


def hook(keras: Any, session: StepListener) -> None:
    if int(keras.__version__.split(".")[0]) < 3:
        return
    backend = keras.config.backend()
    if backend == "torch":
        _step_as_pytorch_does(keras.optimizers.Optimizer)
    if session.step == BATCH_ENDS or (not session.step and backend == "tensorflow"):
        source = StepSource(BATCH_ENDS, "", session.frameworks[0], decisive=True)
        function.wrap(vars(keras.callbacks), BATCH_ENDS.split(":")[1], lambda: session.saw(source))


def _step_as_pytorch_does(kind: Any) -> None:
    """Each update runs inside the step of a PyTorch optimizer that holds the same weights."""
    import torch

    class KerasOptimizer(torch.optim.Optimizer):
        def step(self, update: Any) -> Any:  # type: ignore[override]
            return update()

    stand_ins: weakref.WeakKeyDictionary[Any, KerasOptimizer] = weakref.WeakKeyDictionary()
    apply = kind.apply

    @functools.wraps(apply)
    def apply_in_a_step(optimizer: Any, grads: Any, trainable_variables: Any = None) -> Any:
        if optimizer not in stand_ins:
            variables = trainable_variables or getattr(optimizer, "_trainable_variables", ())
            if not variables:
                return apply(optimizer, grads, trainable_variables)
            stand_ins[optimizer] = KerasOptimizer([variable.value for variable in variables], {})
        return stand_ins[optimizer].step(lambda: apply(optimizer, grads, trainable_variables))

    kind.apply = apply_in_a_step
