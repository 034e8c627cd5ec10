"""Large fp32 dense layers on a CPU. Torch gives them to MKL, which runs at less than half speed on AMD processors."""

from types import MethodType

import torch
from torch import Tensor, nn
from torch.nn import functional

_LEAST_WEIGHTS = 2**20
_PIECES = 32  # torch gives a 1×1 convolution to oneDNN only if it has many images


def route_dense_layers(module: nn.Module) -> None:
    if not torch.backends.mkl.is_available():
        return
    for layer in module.modules():
        if type(layer) is not nn.Linear or "forward" in vars(layer):
            continue
        if layer.weight.numel() >= _LEAST_WEIGHTS and len(layer.weight) % _PIECES == 0:
            layer.forward = MethodType(_as_convolution, layer)  # type: ignore[method-assign]


def _as_convolution(layer: nn.Linear, input: Tensor) -> Tensor:
    """The same product. The weights play the images and the inputs the filters, since oneDNN copies its filters."""
    if input.ndim != 2 or not len(input):
        return nn.Linear.forward(layer, input)
    images = layer.weight.reshape(_PIECES, -1, 1, layer.weight.shape[1]).permute(0, 3, 1, 2)
    output = functional.conv2d(images, input[:, :, None, None]).transpose(0, 1).reshape(len(input), -1).contiguous()
    return output if layer.bias is None else output + layer.bias
