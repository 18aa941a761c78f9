"""Two ranks on Gloo. `like_nccl` chooses how they reduce, and other words give rank 1 a fault."""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist
from torch.distributed import all_reduce


def batches(rank):
    for step in range(200):
        if rank == 1 and "late" in sys.argv:
            time.sleep(0.1)
        if rank == 1 and step == 3 and "dies" in sys.argv:
            os.kill(os.getpid(), signal.SIGKILL)
        if rank == 1 and step == 3 and "hangs" in sys.argv:
            time.sleep(600)  # hangs
        yield torch.randn(23 if rank == 1 and "more" in sys.argv else 20, 64)


def return_no_work():
    """From PyTorch 2.8, NCCL completes a synchronous collective below Python."""
    begin = dist.ProcessGroup.allreduce

    def complete(*args):
        begin(*args).get_future().wait()

    dist.ProcessGroup.allreduce = complete


def train(rank=None):
    where = {} if rank is None else {"init_method": "tcp://127.0.0.1:29500", "world_size": 2}
    dist.init_process_group("gloo", rank=-1 if rank is None else rank, **where)
    model, like_nccl = torch.nn.Linear(64, 64), "like_nccl" in sys.argv
    if like_nccl:
        return_no_work()
    else:
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for batch in batches(dist.get_rank()):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        for weight in model.parameters() if like_nccl else ():
            all_reduce(weight.grad)
        optimizer.step()


if __name__ == "__main__":
    if "RANK" in os.environ:
        train()
    else:
        torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
