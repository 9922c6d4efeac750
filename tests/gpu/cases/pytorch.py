"""PyTorch programs with no change made for the tracer. Each `add_` is one kernel."""

import multiprocessing
import sys

import torch
from torch import distributed


def sort() -> None:
    """One direct sort, and the same sort replayed three times."""
    keys = torch.randperm(1 << 20, dtype=torch.int32).cuda()
    direct = torch.sort(keys).values.cpu()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        replayed = torch.sort(keys).values
    for _ in range(3):
        graph.replay()
    assert torch.equal(direct, replayed.cpu())


def add_four_times() -> None:
    tensor = torch.empty(256, device="cuda")
    for _ in range(4):
        tensor.add_(1)
    torch.cuda.synchronize()


def workers() -> None:
    """Four kernels in each of two forked workers, a spawned one and the parent."""
    fork, spawn = multiprocessing.get_context("fork"), multiprocessing.get_context("spawn")
    processes = [context.Process(target=add_four_times) for context in (fork, fork, spawn)]
    for process in processes:
        process.start()
    add_four_times()
    for process in processes:
        process.join()
        assert process.exitcode == 0


def profiled() -> None:
    """Four kernels before torch.profiler, four under it and four after it."""
    add_four_times()
    with torch.profiler.profile():
        add_four_times()
    add_four_times()


def needs_profiler() -> None:
    """Fails unless torch.profiler sees the GPU's work."""
    add_four_times()
    with torch.profiler.profile() as profile:
        add_four_times()
    assert any(event.device_type.name == "CUDA" for event in profile.events())


def collective() -> None:
    """Four kernels in a range of their own, after NCCL has opened and closed its ranges."""
    distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
    distributed.all_reduce(torch.ones(256, device="cuda"))
    with torch.cuda.nvtx.range("afterwards"):
        add_four_times()
    distributed.destroy_process_group()


if __name__ == "__main__":
    scenarios = (sort, workers, profiled, needs_profiler, collective)
    {run.__name__: run for run in scenarios}[sys.argv[1]]()
