"""Writes a trace of any size, whose entries are of the kinds and lengths that real ones are."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

KERNELS_A_STEP = 1000
HEAD = '{"schemaVersion": 1, "distributedInfo": {"rank": 0}, "traceEvents": [\n'
KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{0}<float>, "
    "at::detail::Array<char*, 3> >(int, at::native::Functor{0}<float>, at::detail::Array<char*, 3>)"
)


def entries_of(step: int) -> Iterator[dict[str, Any]]:
    def entry(category: str, name: str, start: float, length: float, **args: Any) -> dict[str, Any]:
        place = {"pid": 0, "tid": 7} if category == "kernel" else {"pid": 4321, "tid": 4321}
        times = {"ts": round(start, 3), "dur": length}
        return {"ph": "X", "cat": category, "name": name, **place, **times, "args": args}

    began = 4e12 + step * KERNELS_A_STEP * 50
    yield entry("user_annotation", f"ProfilerStep#{step}", began, KERNELS_A_STEP * 50)
    for i in range(KERNELS_A_STEP):
        now, number = began + 50 * i + 0.123, 1 + step * KERNELS_A_STEP + i
        ids = {"External id": number, "correlation": number}
        for depth, name in enumerate(["aten::linear", "aten::addmm", "aten::empty"]):
            shapes = {"External id": number, "Input Dims": [[32, 512], [512, 512], []]}
            yield entry("cpu_op", name, now + depth, 40.5 - 12 * depth, **shapes)
        yield entry("cuda_runtime", "cudaLaunchKernel", now + 20, 6.25, cbid=211, **ids)
        launch = {"device": 0, "stream": 7, "grid": [128, 1, 1], "block": [256, 1, 1]}
        yield entry("kernel", KERNEL.format(i % 40), now + 30, 10.5 + i % 30, **launch, **ids)
        for end, at in (("s", now + 20), ("f", now + 30)):
            yield {
                "ph": end,
                "id": number,
                "pid": 0,
                "tid": 7,
                "ts": at,
                "cat": "ac2g",
                "name": "ac2g",
            }


def write_trace(path: Path, megabytes: int) -> Path:
    path.parent.mkdir()
    with path.open("w") as file:
        file.write(HEAD)
        step = 0
        while file.tell() < megabytes * 10**6:
            file.write(",\n" * (step > 0) + ",\n".join(map(json.dumps, entries_of(step))))
            step += 1
        file.write("]}")
    return path
