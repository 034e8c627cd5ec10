"""Weights learn as under torch's plain loop, however they lie in memory."""

import pytest
import torch

from harness.study.schema import Recipe
from harness.train.optimizer import make_optimizer

PLAIN = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "sgd": lambda weights, **settings: torch.optim.SGD(weights, momentum=0.9, **settings),
}


def network():
    torch.manual_seed(0)
    frozen = torch.nn.Conv2d(5, 4, 3).requires_grad_(False)
    return torch.nn.Sequential(torch.nn.Conv2d(3, 5, (2, 3)), frozen, torch.nn.Conv2d(4, 3, 3), torch.nn.Linear(3, 2))


def leave(_):
    pass


def move(layers):
    layers[2].weight.data = layers[2].weight.data.clamp(-0.1, 0.1)


def lay_out_anew(layers):
    layers[0].weight.data = layers[0].weight.data.contiguous()


def cut_from_a_larger_one(layers):
    layers[3].weight.data = layers[3].weight.data.repeat(1, 2)[:, :3]


@pytest.mark.parametrize("kind", PLAIN)
@pytest.mark.parametrize("when", [0, 2])
@pytest.mark.parametrize(
    ("change", "fused"), [(leave, True), (move, True), (lay_out_anew, False), (cut_from_a_larger_one, False)]
)
def test_steps_are_those_of_torch_s_own_loop(kind, when, change, fused):
    ours, plain = network().to(memory_format=torch.channels_last), network()
    recipe = Recipe(optimizer=kind, learning_rate=0.01, weight_decay=0.1, momentum=0.9)
    optimizers = make_optimizer(ours, recipe), PLAIN[kind](plain.parameters(), lr=0.01, weight_decay=0.1)
    for step, inputs in enumerate(torch.randn(4, 2, 3, 9, 9)):
        for layers, optimizer in zip((ours, plain), optimizers, strict=True):
            if step == when:
                change(layers)
            layers.zero_grad()
            layers(inputs).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
    assert optimizers[0].param_groups[0]["fused"] == fused
    # A checkpoint may be resumed on a GPU, which turns nothing.
    torch.testing.assert_close(*(optimizer.state_dict()["state"] for optimizer in optimizers))
