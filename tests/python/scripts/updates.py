"""Ways to update one model. Each function returns an iteration. Usage: updates.py KIND [WORD...]"""

import sys

import torch

BATCH = torch.ones(4, 3)


def new_model():
    """Its sizes are odd, so that ZeRO has to pad each group."""
    return torch.nn.Sequential(torch.nn.Linear(3, 5), torch.nn.Linear(5, 1))


def loss_of(model):
    return model(BATCH.to(next(model.parameters()).dtype)).square().mean()


def in_backward(recomputed=False):
    model = new_model()
    optimizers = {weight: torch.optim.Adam([weight]) for weight in model.parameters()}

    def update(weight):
        optimizers[weight].step()
        optimizers[weight].zero_grad()

    def with_a_nested_pass():
        hidden = torch.utils.checkpoint.checkpoint(model[1], model[0](BATCH), use_reentrant=True)
        hidden.sum().backward()

    for weight in optimizers:
        weight.register_post_accumulate_grad_hook(update)
    return with_a_nested_pass if recomputed else lambda: loss_of(model).backward()


def after_backward(kind="plain"):
    model = new_model()
    scaler = torch.amp.GradScaler("cpu", init_scale=2, enabled=kind == "fused")
    make = Averaging if kind == "own" else torch.optim.Adam
    optimizer = make(model.parameters(), **({"fused": True} if kind == "fused" else {}))
    compiled = torch.compile(lambda: optimizer.step(), backend="eager")

    def iteration():
        optimizer.zero_grad()
        scaler.scale(loss_of(model)).backward()
        compiled() if kind == "compiled" else scaler.step(optimizer)
        scaler.update()

    return iteration


class Averaging(torch.optim.Optimizer):
    """Like a schedule-free optimizer, it has a step of its own and wraps another optimizer."""

    def __init__(self, weights):
        self.inner = torch.optim.SGD(weights, 0.01)
        super().__init__(self.inner.param_groups, {})

    def step(self):
        self.inner.step()


def in_turn(*halves):
    return lambda: [half() for half in halves]


def deepspeed_engine(stage, groups, accumulation=1, **more):
    import deepspeed

    # It would compile C++ for half a minute, and refuse float16 on most processors.
    sys.modules["deepspeed.comm.torch"].build_shm_op = lambda: None
    deepspeed.get_accelerator().is_fp16_supported = lambda: True
    if not torch.distributed.is_initialized():
        store = torch.distributed.HashStore()
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    model = new_model()
    weights = list(model.parameters())
    optimizer = torch.optim.AdamW([{"params": weights[i::groups]} for i in range(groups)])
    buckets = {"reduce_bucket_size": 100, "allgather_bucket_size": 100}
    config = {
        "train_micro_batch_size_per_gpu": len(BATCH),
        "gradient_accumulation_steps": accumulation,
        "zero_optimization": {"stage": stage, **buckets},
    }
    return deepspeed.initialize(model=model, optimizer=optimizer, config=config | more)[0]


def in_deepspeed(engine):
    def iteration():
        for _ in range(engine.gradient_accumulation_steps()):
            engine.backward(loss_of(engine))
            engine.step()

    return iteration


def only_fits_compiled():
    model = new_model()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    @torch.compile(backend="eager")
    def forward():
        if not torch.compiler.is_compiling():
            torch.empty(2**60, dtype=torch.uint8)
        return loss_of(model)

    def iteration():
        forward().backward()
        optimizer.step()

    return iteration


def zero_2(groups):
    engine = deepspeed_engine(2, int(groups))
    iteration = in_deepspeed(engine)

    def and_save():
        iteration()
        if engine.global_steps == 4:
            engine.save_checkpoint("saved")

    return and_save


if __name__ == "__main__":
    iterate = globals()[sys.argv[1]](*sys.argv[2:])
    for _ in range(12):
        iterate()
