"""A recipe's optimiser and its learning rate."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from harness.study.schema import Recipe


def make_optimizer(module: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    weights, rate, decay = list(module.parameters()), recipe.learning_rate, recipe.weight_decay
    optimizer: torch.optim.Optimizer
    if recipe.optimizer == "sgd":
        optimizer = torch.optim.SGD(weights, rate, momentum=recipe.momentum, weight_decay=decay, fused=True)
    else:
        kind = torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam
        optimizer = kind(weights, rate, weight_decay=decay, fused=True)
    # On a CPU a fused step copies channels-last filters to and fro. With their axes in memory order it need not.
    filters = [w for w in weights if w.is_cpu and w.ndim == 4 and not w.is_contiguous()]
    optimizer.register_step_pre_hook(partial(_turn, filters, (0, 2, 3, 1)))
    optimizer.register_step_post_hook(partial(_turn, filters, (0, 3, 1, 2)))
    return optimizer


def _turn(filters: Sequence[Tensor], axes: tuple[int, ...], *_: object) -> None:
    for weight in filters:
        weight.data = weight.data.permute(axes)
        if weight.grad is not None:
            weight.grad = weight.grad.permute(axes)


def learning_rate(recipe: Recipe, step: int, steps_an_epoch: int) -> float:
    steps = recipe.epochs * steps_an_epoch
    rising = math.ceil(recipe.warmup * steps)
    if step < rising:
        return recipe.learning_rate * (step + 1) / (rising + 1)
    if recipe.schedule == "cosine":
        return recipe.learning_rate * (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2
    if recipe.schedule == "step":
        return recipe.learning_rate * recipe.step_factor ** (step // steps_an_epoch // recipe.step_epochs)
    return recipe.learning_rate
