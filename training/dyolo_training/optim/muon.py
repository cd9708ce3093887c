"""Muon (Jordan et al., 2024): momentum SGD whose update is orthogonalised for each layer.

`torch.optim.Muon` takes no convolutions. It and `timm.optim.Muon` always orthogonalise in bf16, which is
slow on most CPUs, and one layer at a time, which makes kernel launches the bottleneck on a GPU.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)  # Jordan's, for five iterations
_ITERATION_COUNT = 5
_ADAM_UPDATE_RMS = 0.2  # of a typical AdamW update, so that both methods take the same learning rates
_MIN_CHANNEL_COUNT = 16


class Muon(torch.optim.AdamW):
    """Muon, with AdamW for vectors, depthwise kernels, narrow layers and groups with `adam_only`."""

    dtype = torch.float32  # of the orthogonalisation

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            weights_by_shape = defaultdict(list)
            for weight in () if group.get("adam_only") else group["params"]:
                if (
                    weight.grad is not None
                    and weight.ndim > 1
                    and min(weight.shape[:2]) >= _MIN_CHANNEL_COUNT
                ):
                    weights_by_shape[weight.shape].append(weight)
            if weights_by_shape:
                self._update_weights(list(weights_by_shape.values()), group["lr"], group["weight_decay"])
        super().step()
        return loss

    @torch.no_grad()
    def _update_weights(self, buckets: list[list[Tensor]], learning_rate: float, weight_decay: float) -> None:
        """Update each bucket of equally shaped weights in one batch, and clear their gradients."""
        weights = [weight for bucket in buckets for weight in bucket]
        gradients: list[Any] = [weight.grad for weight in weights]
        for weight in weights:
            weight.grad = None  # so that AdamW skips it
            if not self.state[weight]:
                self.state[weight] = {"step": torch.zeros(()), "exp_avg": torch.zeros_like(weight)}
        momenta = [self.state[weight]["exp_avg"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        torch._foreach_lerp_(gradients, momenta, _MOMENTUM)  # Nesterov's look-ahead
        torch._foreach_mul_(weights, 1 - learning_rate * weight_decay)
        for bucket in buckets:
            stacked_gradients, gradients = torch.stack(gradients[: len(bucket)]), gradients[len(bucket) :]
            directions = orthogonalise_matrices(stacked_gradients.flatten(2).to(self.dtype))
            step_size = learning_rate * _ADAM_UPDATE_RMS * max(directions.shape[1:]) ** 0.5
            # With the weights' own strides and type, one kernel applies the whole bucket.
            updates = stacked_gradients.new_empty_strided(
                stacked_gradients.shape, (bucket[0].numel(), *bucket[0].stride())
            )
            torch._foreach_sub_(
                bucket, updates.copy_(directions.reshape(stacked_gradients.shape)).unbind(), alpha=step_size
            )


def orthogonalise_matrices(matrices: Tensor) -> Tensor:
    """Bring the singular values of (B, M, N) `matrices` to 0.65 to 1.2, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise_matrices(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_ITERATION_COUNT):
        gram = torch.bmm(matrices, matrices.mT)
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
