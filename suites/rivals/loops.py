"""The training step in plain PyTorch, Accelerate and Lightning, as their users would write it.

Each function returns a step that gives its loss.
"""

from __future__ import annotations

import logging
import queue
import threading
from collections.abc import Callable
from typing import Any

import torch
from recipe import Recipe, Step
from torch import Tensor, nn


def in_pytorch(recipe: Recipe, loss_of: Callable[..., Any], move_codes: Step) -> Step:
    rows, parameters = recipe.rows(), list(recipe.model.parameters())

    def step() -> Any:
        recipe.optimizer.zero_grad()
        loss = loss_of(next(rows))
        loss.backward()
        if recipe.max_gradient_norm:
            nn.utils.clip_grad_norm_(parameters, recipe.max_gradient_norm)
        recipe.set_next_rate()
        recipe.optimizer.step()
        if recipe.quantisers:
            move_codes()
        return loss.detach()

    return step


def in_accelerate(recipe: Recipe) -> Step:
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=recipe.choices.is_cpu, device_placement=False)
    model, optimizer = accelerator.prepare(recipe.model, recipe.optimizer)
    rows = recipe.rows()

    def step() -> Any:
        optimizer.zero_grad()
        loss = model(next(rows))
        accelerator.backward(loss)
        if recipe.max_gradient_norm:
            accelerator.clip_grad_norm_(model.parameters(), recipe.max_gradient_norm)
        recipe.set_next_rate()
        optimizer.step()
        recipe.move_codes()
        return loss.detach()

    return step


def in_lightning(recipe: Recipe) -> Step:
    """Lightning owns its loop, so that runs on a thread which is let go one batch at a time."""
    import lightning

    turns: queue.SimpleQueue[None] = queue.SimpleQueue()
    results: queue.SimpleQueue[Any] = queue.SimpleQueue()

    class Module(lightning.LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = recipe.model

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return recipe.optimizer

        def training_step(self, choices: Tensor, _: int) -> Any:
            recipe.set_next_rate()
            return self.model(choices)

        def on_train_batch_end(self, outputs: Any, *_: Any, **__: Any) -> None:
            recipe.move_codes()
            results.put(outputs["loss"])
            turns.get()

    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    device = recipe.choices.device
    trainer = lightning.Trainer(
        accelerator=device.type,
        devices=1 if device.type == "cpu" else [device.index],
        max_epochs=-1,
        gradient_clip_val=recipe.max_gradient_norm or None,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )

    def fit() -> None:
        turns.get()
        try:
            trainer.fit(Module(), recipe.rows())
        except Exception as error:
            results.put(error)

    def step() -> Any:
        turns.put(None)
        if isinstance(result := results.get(), Exception):
            raise result
        return result

    threading.Thread(target=fit, daemon=True).start()
    return step
