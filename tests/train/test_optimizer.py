"""Channels-last filters learn just as plain ones do."""

import copy

import pytest
import torch

from harness.study.schema import Recipe
from harness.train.optimizer import make_optimizer

PLAIN = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "sgd": lambda weights, **settings: torch.optim.SGD(weights, momentum=0.9, **settings),
}


class Bounded(torch.nn.Conv2d):
    """A max-norm constraint, as it is often written: the weights move to new memory at every step."""

    def forward(self, given):
        self.weight.data = self.weight.data.clamp(-0.1, 0.1)
        return super().forward(given)


@pytest.mark.parametrize("kind", PLAIN)
def test_steps_are_those_of_torch_s_own_loop(kind):
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, 5, (2, 3)), torch.nn.Conv2d(5, 4, 3).requires_grad_(False), Bounded(4, 3, 3)]
    plain = torch.nn.Sequential(*layers)
    ours = copy.deepcopy(plain).to(memory_format=torch.channels_last)
    strides = [weight.stride() for weight in ours.parameters()]
    recipe = Recipe(optimizer=kind, learning_rate=0.01, weight_decay=0.1, momentum=0.9)
    optimizers = make_optimizer(ours, recipe), PLAIN[kind](plain.parameters(), lr=0.01, weight_decay=0.1)
    for inputs in torch.randn(4, 2, 3, 9, 9):
        for network, optimizer in zip((ours, plain), optimizers, strict=True):
            network.zero_grad()
            network(inputs).square().mean().backward()
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())
    assert [weight.stride() for weight in ours.parameters()] == strides
