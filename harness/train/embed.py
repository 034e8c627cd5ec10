"""From pixels to the features of a network that is not trained."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn

from harness.audit.probes import Features
from harness.cache import Bytes
from harness.errors import InputError
from harness.train.batches import as_images
from harness.train.device import describe, reseed, set_up, uses_bf16
from harness.train.learner import placed_module
from harness.train.network import Network

_OUTPUTS = 13  # no usual width, so that it marks the layer that classifies


class Embedder(NamedTuple):
    embed: Callable[[Bytes], Features]  # from (images, size, size, 3)
    device: str
    precision: str
    parameters: int


@contextmanager
def embedder(network: Network, device_name: str) -> Iterator[Embedder]:
    """The features are the input of the layer that classifies, averaged over the image if that is a convolution."""
    device = set_up(device_name)
    bf16 = uses_bf16(network.precision, device)
    mean, std = (255 * torch.tensor(v, device=device).view(3, 1, 1) for v in (network.model.mean, network.model.std))
    seen: list[Tensor] = []

    def keep(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        given = inputs[0].float()
        seen[:] = [given.mean((2, 3)) if isinstance(layer, nn.Conv2d) else given.flatten(1)]

    def embed(pixels: Bytes) -> Features:
        images = as_images(torch.from_numpy(pixels).to(device)).sub_(mean).div_(std).contiguous(memory_format=layout)
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            module(images)
        if not seen:
            raise InputError("Frozen features need a model that ends in a linear layer or a convolution.")
        if not (features := seen.pop()).isfinite().all():
            raise InputError("The model's features are not finite. Try --precision fp32.")
        return features.cpu().numpy()

    with network.builder.loaded() as builder:
        reseed("frozen")
        module, layout = placed_module(builder, network, _OUTPUTS, device)
        for layer in module.eval().modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) and len(layer.weight) == _OUTPUTS:
                layer.register_forward_pre_hook(keep)
        parameters = sum(parameter.numel() for parameter in module.parameters())
        yield Embedder(embed, describe(device), "bf16" if bf16 else "fp32", parameters)
