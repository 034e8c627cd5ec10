"""Large dense layers give the same answers by their quicker route."""

import copy

import pytest
import torch

from harness.train.dense import route_dense_layers

pytestmark = pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="only MKL is bypassed")


@pytest.mark.parametrize("shape", [(1, 1030), (5, 1030), (32, 1030), (2, 3, 1030)])
@pytest.mark.parametrize("bias", [True, False])
def test_outputs_and_gradients_are_those_of_the_plain_layer(shape, bias):
    torch.manual_seed(0)
    plain = torch.nn.Linear(1030, 1056, bias=bias)
    routed = copy.deepcopy(plain)
    route_dense_layers(routed)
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
    route_dense_layers(layer)
    assert torch.equal(layer(inputs), before)
