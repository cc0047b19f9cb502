"""Trains a small network to tell the arms of a spiral apart, with DistributedDataParallel.

It is an ordinary PyTorch script, but for the backend's name and the line that records the loss.
"""

import argparse
import hashlib
import math
import sys

try:
    import torch
except ModuleNotFoundError:
    sys.exit("This needs PyTorch. Run `make torch` in a checkout, or else pip install 'mrclab[torch]'.")
import torch.distributed as dist
from torch import nn

from mrclab import verbs

ARMS = 3
BATCH = 256  # on each rank


def spiral(count, generator):
    """Points, and the arm that each lies on."""
    arms = torch.randint(ARMS, (count,), generator=generator)
    radii = 0.3 + 2.7 * torch.rand(count, generator=generator)
    angles = 2 * math.pi * arms / ARMS + radii + 0.2 * torch.randn(count, generator=generator)
    return torch.stack([radii * angles.cos(), radii * angles.sin()], dim=1), arms


def train(model, steps, record):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    parallel = nn.parallel.DistributedDataParallel(model)
    data = torch.Generator().manual_seed(1 + dist.get_rank())
    for step in range(1, steps + 1):
        points, arms = spiral(BATCH, data)
        loss = nn.functional.cross_entropy(parallel(points), arms)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        record("loss", loss.item())
        print(f"step {step}: loss {loss.item():.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["mrc", "gloo"], default="mrc")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--width", type=int, default=192, help="of the two hidden layers")
    parser.add_argument("--save", metavar="FILE", help="where rank 0 saves the final weights")
    options = parser.parse_args()

    record = verbs.open_device().record if options.backend == "mrc" else lambda name, value: None
    dist.init_process_group(options.backend)
    torch.manual_seed(dist.get_rank())  # DistributedDataParallel gives every rank the weights of rank 0
    width = options.width
    model = nn.Sequential(
        nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, ARMS)
    )
    train(model, options.steps, record)

    points, arms = spiral(2000, torch.Generator().manual_seed(0))
    print(f"accuracy on new points: {(model(points).argmax(dim=1) == arms).float().mean():.1%}")
    weights = nn.utils.parameters_to_vector(model.parameters()).detach()
    print(f"weights: {hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:16]}")
    if options.save and dist.get_rank() == 0:
        torch.save(weights, options.save)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
