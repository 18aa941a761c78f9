"""Prints the steps that the agent sees in three iterations of each way to update a model.

One process tries them all, because importing PyTorch and DeepSpeed takes most of the time.
"""

import json

import torch
import torch.utils.checkpoint
from updates import after_backward, deepspeed_engine, in_backward, in_deepspeed, in_turn

from trainbench.agent.steps.optimizer import OptimizerSteps

BF16 = {"bf16": {"enabled": True}}
IN_FLOAT32 = {"data_types": {"grad_accum_dtype": "fp32"}}
OVERFLOWS = {"fp16": {"enabled": True, "initial_scale_power": 40}}
KINDS = {
    **{kind: (after_backward, kind) for kind in ("plain", "fused", "compiled", "own")},
    "in backward": (in_backward,),
    "in a nested backward": (in_backward, True),
    "two optimizers": (lambda: in_turn(after_backward(), after_backward()),),
    "two sets in backward": (lambda: in_turn(in_backward(), in_backward()),),
}


def zero(stage, **more):
    return in_deepspeed(deepspeed_engine(stage, groups=2, **more))


KINDS |= {f"ZeRO {stage}": (zero, stage) for stage in range(4)}
KINDS |= {
    "accumulation": (lambda: zero(2, accumulation=3),),
    "bf16": (lambda: zero(2, **BF16),),
    "bf16 wrapper": (lambda: zero(1, **BF16, **IN_FLOAT32),),
    "two engines": (lambda: in_turn(zero(2), zero(2)),),
    "overflows": (lambda: zero(2, **OVERFLOWS),),
}

seen = []
callbacks = (lambda _: seen.append("step"), lambda: None, lambda: seen.append("skip"), id)
steps = OptimizerSteps(*callbacks)
steps.hook()
counts = {}
for name, (make, *arguments) in KINDS.items():
    steps.__init__(*callbacks)  # Each kind chooses its own leader.
    torch.manual_seed(0)
    iterate = make(*arguments)
    for _ in range(3):
        iterate()
        seen.append("|")
    counts[name] = " ".join(seen)
    seen.clear()
print(json.dumps(counts))
