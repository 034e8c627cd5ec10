"""What a command on a GPU cannot avoid: Python's start with torch, and the GPU's own time for each step."""

import argparse
import timeit
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.training import timed
from benchmarks.usual_loop import build_network
from harness.study.load import bundled_studies
from harness.train.device import set_up
from harness.train.step import Replayed

BATCH, REPEATS = 32, 20
ONE_STEP = """
import timm, torch
timm.create_model("resnet18").cuda()(torch.ones(32, 3, 128, 128, device="cuda")).sum().backward()
torch.cuda.synchronize()
"""


def milliseconds(work: Callable[[], object]) -> float:
    def repeat(count: int) -> None:
        for _ in range(count):
            work()
        torch.cuda.synchronize()

    repeat(2)
    return 1000 * timeit.timeit(lambda: repeat(REPEATS), number=1) / REPEATS


def profile(model: str, size: int) -> str:
    with set_up("cuda:0"):
        network = build_network(model, size).to(memory_format=torch.channels_last)
        batch = torch.randn(BATCH, size, size, 3).permute(0, 3, 1, 2), torch.randint(2, (BATCH,))

    def step(images: Tensor, labels: Tensor) -> Tensor:
        network.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = functional.cross_entropy(network(images), labels)
        loss.backward()
        return loss.detach()

    replayed = Replayed(step)
    return (
        f"| {model} | {milliseconds(lambda: step(*batch)):.1f} ms | {milliseconds(lambda: replayed(*batch)):.1f} ms |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-m", dest="models", action="append", help="without any, the baselines")
    parser.add_argument("--size", type=int, default=128)
    args = parser.parse_args()
    print(f"A script that imports timm and makes one step of ResNet18: {timed('-c', ONE_STEP)[0]:.1f} s\n")
    print("| Model | Forward and backward, launched from Python | Replayed |\n|---|--:|--:|")
    for model in args.models or bundled_studies()["benchmark"].study.models:
        print(profile(model, args.size), flush=True)


if __name__ == "__main__":
    main()
