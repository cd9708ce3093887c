import pytest
import torch

from dyolo_training.optim.muon import Muon, orthogonalise_matrices


@pytest.mark.parametrize("shape", [(16, 80), (80, 16)])
def test_orthogonalise_keeps_singular_vectors_and_normalises_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    matrix[0] *= 20
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    in_singular_basis = left.T @ orthogonalise_matrices(matrix[None])[0] @ right.T
    assert ((in_singular_basis.diag() > 0.65) & (in_singular_basis.diag() < 1.21)).all()
    assert torch.allclose(in_singular_basis, in_singular_basis.diag().diag(), atol=1e-3)


def test_bf16_orthogonalisation_is_close_to_fp32():
    matrix = torch.randn(1, 48, 432, generator=torch.Generator().manual_seed(0))
    fp32_result = orthogonalise_matrices(matrix)
    assert (orthogonalise_matrices(matrix.bfloat16()) - fp32_result).norm() < 0.05 * fp32_result.norm()


def test_kernel_gets_an_orthogonal_update_and_bias_an_adam_update():
    layer = torch.nn.Conv2d(16, 32, 3).to(memory_format=torch.channels_last)
    weight, bias = (parameter.detach().clone() for parameter in layer.parameters())
    gradient = torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    layer.weight.grad, layer.bias.grad = gradient.clone(), torch.ones(32)
    Muon(layer.parameters(), lr=0.01, weight_decay=0).step()
    expected = 0.01 * 0.2 * 12 * orthogonalise_matrices(gradient.flatten(1)[None])[0]
    assert torch.allclose((weight - layer.weight).flatten(1), expected, atol=1e-6)
    assert torch.allclose(bias - layer.bias, torch.tensor(0.01))


def test_bucketed_update_matches_one_layer_at_a_time():
    torch.manual_seed(0)
    weight_shapes = [(32, 16, 3, 3), (16, 32, 1, 1), (32, 16, 3, 3)]
    weights = [torch.randn(shape).contiguous(memory_format=torch.channels_last) for shape in weight_shapes]
    expected_weights = [weight.contiguous().clone() for weight in weights]
    optimisers = [
        Muon(group, lr=0.1, weight_decay=0.1)
        for group in (weights, *([weight] for weight in expected_weights))
    ]

    for _ in range(3):
        for weight, expected_weight in zip(weights, expected_weights, strict=True):
            weight.grad = torch.randn_like(weight)
            expected_weight.grad = weight.grad.contiguous().clone()
        for optimiser in optimisers:
            optimiser.step()

    torch.testing.assert_close(weights, expected_weights, atol=1e-4, rtol=0)
