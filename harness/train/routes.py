"""Quicker routes to the same product, for large layers on a CPU."""

from types import MethodType

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEAST_DENSE_WEIGHTS = 2**20
_LEAST_POINTWISE_WEIGHTS = 2**16
_PIECES = 32  # torch gives a 1×1 convolution to oneDNN only if it has many images


def route_layers(module: nn.Module, *, bf16: bool) -> None:
    suits, route = (_is_large_pointwise, _as_dense) if bf16 else (_is_large_dense, _as_convolution)
    for layer in module.modules():
        if suits(layer) and "forward" not in vars(layer):
            layer.forward = MethodType(route, layer)


def _is_large_dense(layer: nn.Module) -> bool:
    """Torch gives these to MKL in fp32, which runs at less than half speed on AMD processors."""
    if type(layer) is not nn.Linear or not torch.backends.mkl.is_available():
        return False
    return layer.weight.numel() >= _LEAST_DENSE_WEIGHTS and len(layer.weight) % _PIECES == 0


def _as_convolution(layer: nn.Linear, input: Tensor) -> Tensor:
    """The weights play the images and the inputs the filters, since oneDNN copies its filters."""
    if input.ndim != 2 or not len(input):
        return nn.Linear.forward(layer, input)
    images = layer.weight.reshape(_PIECES, -1, 1, layer.weight.shape[1]).permute(0, 3, 1, 2)
    output = functional.conv2d(images, input[:, :, None, None]).transpose(0, 1).reshape(len(input), -1).contiguous()
    return output if layer.bias is None else output + layer.bias


def _is_large_pointwise(layer: nn.Module) -> bool:
    """In bf16 these are quicker as matrix products. Not those with a bias: an in-place ReLU would follow, and copy."""
    if type(layer) is not nn.Conv2d or layer.bias is not None or layer.weight.numel() < _LEAST_POINTWISE_WEIGHTS:
        return False
    return (layer.kernel_size, layer.stride, layer.padding, layer.groups) == ((1, 1), (1, 1), (0, 0), 1)


def _as_dense(layer: nn.Conv2d, input: Tensor) -> Tensor:
    if not input.is_contiguous(memory_format=torch.channels_last):
        return nn.Conv2d.forward(layer, input)
    return functional.linear(input.permute(0, 2, 3, 1), layer.weight.flatten(1)).permute(0, 3, 1, 2)
