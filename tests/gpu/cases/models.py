"""Ordinary PyTorch programs.

With --profiler, a scenario runs under torch.profiler and prints each kernel's operator. With
--digest, it prints a hash of what it computed.
"""

import hashlib
import json
import sys
import threading
from typing import Any

import torch
from torch import nn
from torch.cuda import nvtx

TOKENS = 12
STEPS = 6
NODE = "autograd::engine::evaluate_function: "


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(64)
        self.mix = nn.Linear(64, 3 * 64)
        self.feed = nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 64))

    def forward(self, x: Any) -> Any:
        query, key, value = self.mix(self.norm(x)).chunk(3, dim=-1)
        x = x + (query @ key.transpose(-1, -2) / 8).softmax(-1) @ value
        return x + self.feed(x)


class Halve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Any) -> Any:
        return x / 2

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient / 2


def language_model() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(nn.Embedding(256, 64), Block(), Block(), nn.Linear(64, 256)).cuda()


def train() -> Any:
    model = language_model()
    optimiser = torch.optim.AdamW(model.parameters())
    tokens = torch.randint(256, (8, 512), device="cuda")
    for _ in range(STEPS):
        optimiser.zero_grad()
        logits = Halve.apply(model(tokens))
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
    torch.cuda.synchronize()
    return logits


@torch.no_grad()
def decode() -> Any:
    """Each token waits twice."""
    model = language_model()
    window = torch.arange(16, device="cuda")
    for _ in range(TOKENS):
        logits = model(window)[-1]
        assert not logits.isnan().any()
        best = logits.sort().indices[-1:]
        window = torch.cat([window[1:], best])
        best.item()
    return logits


def operators() -> None:
    keys = torch.rand(1 << 20, device="cuda")
    for _ in range(3):
        with nvtx.range("step"):
            keys.sin()
            keys.mul_(keys)
            keys.sort()
            torch.ops.aten.cumsum.default(keys, 0)
            keys.sum().item()


def loss_of(weights: Any) -> Any:
    """Its backward pass is four kernels, of which autograd's thread launches three."""
    weights.grad = None
    return weights.sin().exp().sum()


def backward() -> Any:
    weights = torch.ones(1024, device="cuda", requires_grad=True)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(5):
            loss = loss_of(weights)
            with nvtx.range("direct"):
                loss.backward()
    del loss
    with torch.cuda.graph(graph, stream=stream):
        loss = loss_of(weights)
        with nvtx.range("captured"):
            loss.backward()
    for _ in range(3):
        graph.replay()
    torch.cuda.synchronize()
    return weights.grad


def backward_beside_others() -> None:
    """Two threads call backward() at once, while a third launches in a range of its own."""

    def learn(name: str) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            weights = torch.ones(1024, device="cuda", requires_grad=True)
            for _ in range(20):
                loss = loss_of(weights)
                with nvtx.range(name):
                    loss.backward()

    threads = [threading.Thread(target=learn, args=[name]) for name in ("first", "second")]
    counter = torch.zeros(1, device="cuda")
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        with nvtx.range("bystander"):
            counter.add_(1)
        threads[0].join(0.002)
    torch.cuda.synchronize()


def annotated() -> None:
    weights = torch.ones(1024, device="cuda", requires_grad=True)
    with torch.autograd.profiler.emit_nvtx():
        for _ in range(10):
            loss_of(weights).backward()
    torch.cuda.synchronize()


def print_operators(profile: Any) -> None:
    """Each kernel in order of launch, with the outermost operator or autograd node around it."""
    events = profile.profiler.kineto_results.events()
    host = [event for event in events if event.device_type().name == "CPU"]
    nodes = {event.name().removeprefix(NODE) for event in host if event.name().startswith(NODE)}
    operators = [e for e in host if e.name().startswith("aten::") or e.name() in nodes]
    latest: dict[int, Any] = {}
    outermost = {}
    for event in sorted(operators, key=lambda event: (event.start_ns(), -event.duration_ns())):
        outer = latest.get(event.start_thread_id())
        if outer is None or outer.start_ns() + outer.duration_ns() <= event.start_ns():
            outer = latest[event.start_thread_id()] = event
        outermost[event.correlation_id()] = outer.name().removeprefix("torch::autograd::")
    kernels = [
        {"operator": outermost.get(event.linked_correlation_id())}
        for event in sorted(events, key=lambda event: event.correlation_id())
        if event.device_type().name == "CUDA"
        and not event.name().startswith(("Memcpy", "Memset"))
        and not event.is_user_annotation()
    ]
    print(json.dumps({"kernels": kernels}))


def main() -> None:
    for scenario in [globals()[word] for word in sys.argv[1:] if not word.startswith("--")]:
        if "--profiler" in sys.argv:
            with torch.profiler.profile() as profile:
                scenario()
            print_operators(profile)
        elif "--digest" in sys.argv:
            computed = scenario().detach().cpu().numpy().tobytes()
            print(json.dumps({"digest": hashlib.sha256(computed).hexdigest()}))
        else:
            scenario()


if __name__ == "__main__":
    main()
