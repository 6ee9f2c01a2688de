"""ResNet-20's training step on CIFAR-sized input, beside the same network in PyTorch."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import torch
from flax.jax_utils import replicate
from jax.extend.backend import clear_backends
from torch import Tensor
from torch.nn import functional as F

from benchmarks import peer
from benchmarks.timing import report
from dhd_jax.config import CLASSIFIERS
from dhd_jax.methods.common.method import AXIS
from dhd_jax.models.classifiers import Classifier
from dhd_jax.models.parameters import initial_params
from dhd_jax.runtime import share_batch_between_cores
from dhd_jax.training.batches import by_device
from dhd_jax.training.classification import classify
from dhd_jax.training.optimizer import make_optimizer
from dhd_jax.training.step import Fixed, State, make_step

CONFIG = replace(CLASSIFIERS["resnet20"], channels="RGBD", augment=False)


def _peer_logits(weights: dict[str, Tensor], x: Tensor) -> Tensor:
    def layer(number: int, x: Tensor, stride: int = 1) -> Tensor:
        y = F.conv2d(x, weights[f"Conv_{number}/kernel"], None, stride, 1)
        return F.batch_norm(
            y, None, None, weights[f"BatchNorm_{number}/scale"], weights[f"BatchNorm_{number}/bias"], True
        )

    x = layer(0, x).relu_()
    for block in range(9):
        stride = 2 if block in (3, 6) else 1
        y = layer(2 * block + 2, layer(2 * block + 1, x, stride).relu_())
        x = (y + (x if stride == 1 else F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 0, x.shape[1])))).relu_()
    return x.mean((2, 3)) @ weights["logits/kernel"] + weights["logits/bias"]


def run() -> None:
    clear_backends()
    share_batch_between_cores(CONFIG.batch_size)
    rng, model, optimizer = np.random.default_rng(0), Classifier(CONFIG, 10), make_optimizer(CONFIG, CONFIG.steps)
    images, labels = (
        rng.standard_normal((CONFIG.batch_size, 32, 32, 4), np.float32),
        rng.integers(10, size=CONFIG.batch_size),
    )
    params = jax.device_get(initial_params(model, 0))
    state, step = (
        replicate(State(params, optimizer.init(params), jnp.int32(0)), axis_name=AXIS),
        make_step(model, classify, optimizer),
    )
    batch = by_device(images), by_device(labels), by_device(np.arange(len(labels)))
    weights = {name: tensor.requires_grad_() for name, tensor in peer.as_tensors(params).items()}
    sgd = torch.optim.SGD(weights.values(), 1e-3, 0.9, weight_decay=CONFIG.weight_decay, fused=True)
    inputs = peer.to_torch(images), torch.tensor(labels, device=peer.DEVICE)

    def ours() -> jax.Array:
        nonlocal state
        state, metrics = step(state, Fixed({}, {}), batch, np.zeros(jax.local_device_count(), np.float32))
        return metrics["loss"].addressable_data(0)

    def theirs(half: bool) -> Tensor:
        with peer.autocast(half):
            loss = F.cross_entropy(_peer_logits(weights, inputs[0]), inputs[1])
        sgd.zero_grad()
        loss.backward()
        sgd.step()
        return loss

    np.testing.assert_allclose(ours(), peer.to_numpy(theirs(False)), rtol=0.01)
    report(f"ResNet-20: training, batch {CONFIG.batch_size}", *peer.race_best(ours, theirs, 5))
