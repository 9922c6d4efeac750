"""Training steps that copy their input on a second stream, with no cache of GPU memory.

It prints what PyTorch's allocator asked the driver for in each step, by its own statistics.
"""

import json

import torch
from models import language_model
from torch import nn
from torch.cuda import nvtx

STEPS = 4


def requested() -> list[int]:
    statistics = torch.cuda.memory_stats()
    return [statistics["segment.all.allocated"], statistics["reserved_bytes.all.allocated"]]


def main() -> None:
    model = language_model()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.1)
    host, copier = torch.randint(256, (8, 512)).pin_memory(), torch.cuda.Stream()
    for _ in range(STEPS):
        torch.cuda.empty_cache()
        before = requested()
        with nvtx.range("step"):
            optimiser.zero_grad()
            with torch.cuda.stream(copier):
                tokens = host.cuda(non_blocking=True)
            torch.cuda.current_stream().wait_stream(copier)
            nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
            optimiser.step()
        count, size = (now - then for now, then in zip(requested(), before, strict=True))
        print(json.dumps({"count": count, "bytes": size}))
        torch.cuda.synchronize()


if __name__ == "__main__":
    main()
