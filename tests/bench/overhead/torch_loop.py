"""A PyTorch loop of tiny operations, with the input and output of `workloads`.

With --profiler each loop runs under torch.profiler, recording GPU activity only. With
--profiler-stacks that records operators and Python stacks too. `torch_deep` runs below as
many Python frames as a test under pytest does.
"""

import contextlib
import json
import sys
import time
from typing import Any

import torch

ITERATIONS = {"one_kernel": 1, "torch": 20_000, "torch_shallow": 1500, "torch_deep": 1500}
DEEP_FRAMES = 50


def time_loop(tensor: Any, iterations: int, frames: int) -> float:
    if frames:
        return time_loop(tensor, iterations, frames - 1)
    start = time.perf_counter()
    for _ in range(iterations):
        tensor.add_(1)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def kernels_in(profile: Any) -> int:
    events = profile.profiler.kineto_results.events()
    return sum(event.device_type() == torch.autograd.DeviceType.CUDA for event in events)


def main() -> None:
    with_stacks = "--profiler-stacks" in sys.argv
    profiled = with_stacks or "--profiler" in sys.argv
    tensor = torch.empty(256, device="cuda")
    launched = seen = 0
    for line in sys.stdin:
        iterations = ITERATIONS[line.strip()]
        frames = DEEP_FRAMES if line.strip() == "torch_deep" else 0
        warm_up = iterations // 25
        scope: Any = contextlib.nullcontext()
        if with_stacks:
            scope = torch.profiler.profile(with_stack=True)
        elif profiled:
            scope = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
        with scope:
            time_loop(tensor, warm_up, frames)
            seconds = time_loop(tensor, iterations, frames)
        launched += warm_up + iterations
        seen += kernels_in(scope) if profiled else 0
        reply = {"seconds": seconds, "operations": iterations, "launched": launched, "resident": 0}
        print(json.dumps(reply), flush=True)
    if profiled:
        print(json.dumps({"seen": seen}))


if __name__ == "__main__":
    main()
