"""Marks where a job compiles, evaluates and saves, with hooks that are cheap enough to stay on."""

from __future__ import annotations

import functools
import re
import sys
from types import CodeType, FrameType
from typing import Any, Hashable

from trainbench.agent.job.segments import WEIGHTS, Segments
from trainbench.runtime.imports import Around, wrap, wrap_on_import

_LIGHTNING = ("lightning.pytorch", "pytorch_lightning")
_KERAS = {"torch": "Torch", "jax": "JAX", "tensorflow": "TensorFlow"}
CALLS = {
    "compile": [
        "torch._dynamo.convert_frame:_compile",
        "torch._inductor.compile_fx:_compile_fx_inner",  # A backward graph is compiled later.
    ],
    "evaluation": [
        "transformers.trainer:Trainer.evaluate",
        "transformers.trainer:Trainer.predict",
        *(f"{name}.loops.evaluation_loop:_EvaluationLoop.run" for name in _LIGHTNING),
        *(
            f"keras.src.backend.{key}.trainer:{name}Trainer.evaluate"
            for key, name in _KERAS.items()
        ),
    ],
    "checkpoint": [
        "torch.serialization:save",
        "torch.distributed.checkpoint.state_dict_saver:save",
        "torch.distributed.checkpoint.state_dict_saver:async_save",
        "safetensors.torch:save_file",
        "transformers.trainer:Trainer._save_checkpoint",
        "transformers.modeling_utils:PreTrainedModel.save_pretrained",
        "accelerate.accelerator:Accelerator.save_state",
        "accelerate.accelerator:Accelerator.save_model",
        *(f"{name}.trainer.trainer:Trainer.save_checkpoint" for name in _LIGHTNING),
        "deepspeed.runtime.engine:DeepSpeedEngine.save_checkpoint",
        "keras.src.models.model:Model.save",
        "keras.src.models.model:Model.save_weights",
        "flax.serialization:to_bytes",
        "flax.training.checkpoints:save_checkpoint",
        "orbax.checkpoint:Checkpointer.save",
        "orbax.checkpoint:AsyncCheckpointer.save",
        "orbax.checkpoint:AsyncCheckpointer.wait_until_finished",
        "orbax.checkpoint:CheckpointManager.wait_until_finished",
    ],
    WEIGHTS: ["torch.nn.modules.module:Module.state_dict"],
}
# During set-up most blocks without gradients only initialise weights, so the name has to tell.
EVALUATES = re.compile("eval|valid|test|estimate|predict|loss|accura|metric|perplex", re.IGNORECASE)


def hook_libraries(segments: Segments) -> None:
    def timed(kind: str, original: Around, /, *args: Any, **kwargs: Any) -> Any:
        if not segments.is_ours():
            return original(*args, **kwargs)
        with segments.call(kind):
            return original(*args, **kwargs)

    def acted(original: Around, /, environment: Any, *args: Any, **kwargs: Any) -> Any:
        segments.inputs += vars(environment).get("num_envs", 1)
        return original(environment, *args, **kwargs)

    def started(original: Around, /, *args: Any, **kwargs: Any) -> Any:
        segments.loader_starts += 1
        return original(*args, **kwargs)

    for kind, targets in CALLS.items():
        for target in targets:
            wrap_on_import(target, functools.partial(timed, kind))
    for gym in ("gymnasium", "gym"):
        wrap_on_import(f"{gym}.wrappers:OrderEnforcing.step", acted)
        wrap_on_import(f"{gym}.vector:AsyncVectorEnv.step_wait", acted)
    wrap_on_import("torch.utils.data.dataloader:_MultiProcessingDataLoaderIter.__init__", started)


def hook_grad_mode(segments: Segments, torch: Any) -> None:
    """These wrappers name no tensor and no module of PyTorch, so torch.compile passes them over."""
    has_gradients, own_folder = torch.is_grad_enabled, torch.__path__[0] + "/"

    def place_of(frame: FrameType) -> Hashable | None:
        while frame.f_code.co_name in ("wrapper", "call_and_note", "_fn", "inner") and frame.f_back:
            frame = frame.f_back
        code: CodeType = frame.f_code
        if code.co_name == "decorate_context":
            code = getattr(frame.f_locals.get("func"), "__code__", code)
        if code.co_filename.startswith(
            own_folder
        ):  # Optimizers and initialisers are no evaluation.
            return None
        if segments.in_setup and not EVALUATES.search(code.co_name):
            return None
        return code.co_filename, code.co_firstlineno, frame.f_lineno

    def entered(original: Around, block: object) -> Any:
        result = original(block)
        if segments.is_ours():
            segments.enter_block(None if has_gradients() else place_of(sys._getframe(1)))
        return result

    def left(original: Around, block: object, *exception: Any) -> Any:
        if segments.is_ours():
            segments.leave_block()
        return original(block, *exception)

    for kind in (torch.no_grad, torch.inference_mode, torch.set_grad_enabled):
        wrap(kind, "__enter__", entered)
        wrap(kind, "__exit__", left)
