"""Large layers give the same answers by their quicker route."""

import copy

import pytest
import torch

from harness.train.routes import route_layers

needs_mkl = pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="only MKL is bypassed")


@needs_mkl
@pytest.mark.parametrize("shape", [(1, 1030), (5, 1030), (32, 1030), (2, 3, 1030)])
@pytest.mark.parametrize("bias", [True, False])
def test_outputs_and_gradients_are_those_of_the_plain_layer(shape, bias):
    torch.manual_seed(0)
    plain = torch.nn.Linear(1030, 1056, bias=bias)
    routed = copy.deepcopy(plain)
    route_layers(routed, bf16=False)
    assert "forward" in vars(routed)
    inputs, wanted = torch.randn(shape), torch.randn(*shape[:-1], 1056)
    results = []
    for layer in (plain, routed):
        given = inputs.clone().requires_grad_()
        output = layer(given)
        output.relu_().backward(wanted)
        results.append([output.view(-1), given.grad, *(parameter.grad for parameter in layer.parameters())])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    assert routed.state_dict().keys() == plain.state_dict().keys()


def test_a_subclass_keeps_its_own_forward():
    class Doubled(torch.nn.Linear):
        def forward(self, given):
            return 2 * super().forward(given)

    layer, inputs = Doubled(1024, 1024), torch.randn(2, 1024)
    before = layer(inputs)
    route_layers(layer, bf16=False)
    assert torch.equal(layer(inputs), before)


@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
@pytest.mark.parametrize("shape", [(1, 260, 1, 1), (4, 260, 1, 1), (1, 260, 3, 5), (4, 260, 3, 5)])
def test_a_pointwise_convolution_gives_the_plain_one_s_values_in_its_layout(shape, layout):
    torch.manual_seed(0)
    plain = torch.nn.Conv2d(260, 270, 1, bias=False).to(memory_format=layout)
    routed = copy.deepcopy(plain)
    route_layers(routed, bf16=True)
    assert "forward" in vars(routed)
    inputs, wanted = torch.randn(shape).to(memory_format=layout), torch.randn(shape[0], 270, *shape[2:])
    results = []
    for layer in (plain, routed):
        given = inputs.clone().requires_grad_()
        output = layer(given)
        assert output.is_contiguous(memory_format=layout)
        output.relu_().backward(wanted)
        results.append([output, given.grad, layer.weight.grad])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "change", [{"kernel_size": (1, 3)}, {"stride": 2}, {"padding": 1}, {"groups": 2}, {"bias": True}]
)
def test_other_convolutions_keep_their_answers(change):
    layer = torch.nn.Conv2d(512, 512, **{"kernel_size": 1, "bias": False} | change)
    inputs = torch.randn(2, 4, 4, 512).permute(0, 3, 1, 2)
    before = layer(inputs)
    route_layers(layer, bf16=True)
    assert torch.equal(layer(inputs), before)
