"""Small traces in the form that PyTorch's profiler writes, with times in milliseconds."""

import gzip
import json
import math
import sys
from pathlib import Path

OLD_NAMES = {
    "cpu_op": "Operator",
    "user_annotation": "Operator",
    "cuda_runtime": "Runtime",
    "kernel": "Kernel",
    "gpu_memcpy": "Memcpy",
}


class Trace:
    """A host that does one thing after another, and a device with a queue for each stream."""

    def __init__(self, rank=None, card="Made-up GPU"):
        self.head = {"schemaVersion": 1, "deviceProperties": [{"id": 0, "name": card}]}
        if rank is not None:
            self.head["distributedInfo"] = {"rank": rank}
        self.events = []
        self.now = 1000.0
        self.free = {}

    def add(self, category, name, start, length, thread=1, **args):
        on_device = category in ("kernel", "gpu_memcpy")
        place = {"pid": 0 if on_device else 99, "tid": thread}
        times = {"ts": round(start * 1000, 3), "dur": round(length * 1000, 3)}
        self.events.append(
            {"ph": "X", "cat": category, "name": name, **place, **times, "args": args}
        )

    def spend(self, length, name=None):
        if name:
            self.add("user_annotation", name, self.now, length)
        self.now += length

    def load(self, length):
        self.spend(length, "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__")

    def launch(self, length, name="gemm", operator="aten::mm", stream=7, thread=1, inputs=None):
        """It takes the host 0.1 ms."""
        category = "gpu_memcpy" if name.startswith("Memcpy") else "kernel"
        number = len(self.events) + 1
        self.add("cpu_op", operator, self.now, 0.1, thread, **inputs or {})
        self.add(
            "cuda_runtime", "cudaLaunchKernel", self.now + 0.05, 0.05, thread, correlation=number
        )
        self.now += 0.1
        start = max(self.now, self.free.get(stream, 0))
        self.add(category, name, start, length, stream, correlation=number, bytes=1000)
        self.free[stream] = start + length

    def backward(self, length):
        self.add("cpu_op", "autograd::engine::evaluate_function: MmBackward0", self.now, 0.1, 2)
        self.launch(length, thread=2)

    def wait(self, operator="aten::item"):
        length = max(0, max(self.free.values()) - self.now)
        self.add("cpu_op", operator, self.now, length)
        self.add("cuda_runtime", "cudaStreamSynchronize", self.now, length)
        self.now += length

    def call(self, name, length):
        self.add("cuda_runtime", name, self.now, length)
        self.now += length

    def steps(self, count, step):
        for number in range(count):
            start = self.now
            step(self)
            self.add("user_annotation", f"ProfilerStep#{number}", start, self.now - start)
        return self

    def text(self, old=False):
        events = self.events
        if old:
            events = [e | {"cat": OLD_NAMES[e["cat"]], "tid": f"stream {e['tid']}"} for e in events]
        return json.dumps(self.head | {"traceEvents": events}, indent=1)

    def write(self, path):
        path.parent.mkdir(exist_ok=True)
        text = self.text().encode()
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
        return path


def tensors(*shapes, of="c10::BFloat16", values=(), last=False):
    """The recorded inputs of an operator: tensors, and then other arguments."""

    def strides(shape):
        dense = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return [dense[0], 1, shape[1] * shape[3], shape[1]] if last else dense

    return {
        "Concrete Inputs": [""] * len(shapes) + list(values),
        "Input type": [of] * len(shapes) + ["Scalar"] * len(values),
        "Input Strides": [strides(shape) for shape in shapes] + [[]] * len(values),
        "Input Dims": [list(shape) for shape in shapes] + [[]] * len(values),
    }


CONVOLVING = ("", "[1, 1]", "[1, 1]", "[1, 1]", "False", "[0, 0]", "1")


def starved(trace, loading=6):
    """The device has 4 ms of work."""
    trace.load(loading)
    trace.launch(1)
    trace.backward(3)
    trace.spend(3.8, "Optimizer.step#SGD.step")


def everything(trace):
    starved(trace)
    trace.launch(1, "Memcpy HtoD", "aten::to")
    trace.launch(2, "ncclKernel", "c10d::allreduce_", stream=9)
    trace.launch(2, inputs=tensors((64, 9), (9, 64)))
    image = tensors((2, 16, 8, 8), (16, 16, 3, 3), values=CONVOLVING)
    trace.launch(2, "nchwToNhwc", "aten::convolution", inputs=image)
    heads = tensors(*[(1, 2, 8, 8)] * 3, values=("0.", "True"))
    trace.launch(2, "flash", "aten::_scaled_dot_product_flash_attention", inputs=heads)
    trace.launch(2, "softmax", "aten::_softmax", inputs=tensors((2, 8, 8)))
    trace.launch(2, operator="aten::bmm", inputs=tensors((2, 8, 8), (2, 8, 4), of="float"))
    trace.call("cudaFree", 1)
    trace.wait()


if __name__ == "__main__":  # seeds for the fuzzer
    for name in ("seed.json", "seed.json.gz"):
        Trace(1, "H100").steps(1, everything).write(Path(sys.argv[1]) / name)
