"""Trains a classifier of small images on the one training loop."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import unflatten_dict
from jaxtyping import Array, Float, Int

from dhd_jax.config import ClassifierConfig
from dhd_jax.inference.stored import read_history
from dhd_jax.methods.common.method import AXIS, Metrics
from dhd_jax.methods.common.objectives import mean_over
from dhd_jax.models.classifiers import Classifier, Inputs
from dhd_jax.models.parameters import Params, initial_params
from dhd_jax.training.batches import by_device, drawn
from dhd_jax.training.loop import Stage, fit, require_even_shares
from dhd_jax.training.run import claimed, require_usable
from dhd_jax.training.step import Fixed

STAGE = "classifier"
_PADDING = 4
_FOR_STATISTICS = 2000
_SCORED_AT_ONCE = 250


class Examples(NamedTuple):
    inputs: Float[np.ndarray, "n 32 32 channels"]
    """With zero mean."""
    labels: Int[np.ndarray, " n"]


def shifted_and_mirrored(inputs: Inputs, key: Array) -> Inputs:
    """Pads, crops and mirrors all of an image's channels alike."""

    def one(image: Array, key: Array) -> Array:
        y, x, coin = jax.random.randint(key, (3,), 0, jnp.array([2 * _PADDING + 1] * 2 + [2]))
        crop = jax.lax.dynamic_slice(jnp.pad(image, [(_PADDING, _PADDING)] * 2 + [(0, 0)]), (y, x, 0), image.shape)
        return jnp.where(coin, crop[:, ::-1], crop)

    return jax.vmap(one)(inputs, jax.random.split(key, len(inputs)))


def _in_training(model: Classifier, params: Params, inputs: Inputs, key: Array, axis_name: str | None) -> tuple:
    variables = {"params": unflatten_dict(params, sep="/")}
    return model.apply(variables, inputs, True, axis_name, rngs={"dropout": key}, mutable=["batch_stats"])


def classify(model: Classifier, params: Params, guide: Params, batch: tuple[Array, ...]) -> tuple[Metrics, Metrics]:
    inputs, labels, places = batch
    crops, dropout = jax.random.split(jax.random.fold_in(jax.random.key(model.config.seed), places[0]))
    inputs = shifted_and_mirrored(inputs, crops) if model.config.augment else inputs
    logits, _ = _in_training(model, params, inputs, dropout, AXIS)
    losses = optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    return {"cross_entropy": mean_over(losses, jnp.ones_like(losses, bool))}, {}


@partial(jax.jit, static_argnums=0)
def _variables(model: Classifier, params: Params, sample: Inputs) -> dict:
    """With batch statistics measured afresh, so that training need not carry running ones."""
    return {
        "params": unflatten_dict(params, sep="/"),
        **_in_training(model, params, sample, jax.random.key(0), None)[1],
    }


@partial(jax.jit, static_argnums=0)
def _predicted(model: Classifier, variables: dict, inputs: Inputs) -> Int[Array, " n"]:
    return jnp.argmax(jnp.asarray(model.apply(variables, inputs)), axis=1)


def train_classifier(
    config: ClassifierConfig, train: Examples, test: Examples, classes: list[str], digest: str, run: Path
) -> tuple[np.ndarray, np.ndarray]:
    """Trains or resumes, and returns each checkpoint's step and its test accuracy in percent."""
    model = Classifier(config, len(classes))

    def batch(step: int) -> tuple[np.ndarray, ...]:
        places, indices = np.array(drawn(config, step, len(train.labels))).T
        return tuple(map(by_device, (train.inputs[indices], train.labels[indices], places.astype(np.uint32))))

    def validate(params: Params) -> dict[str, float]:
        variables = _variables(model, params, train.inputs[:: -(-len(train.inputs) // _FOR_STATISTICS)])
        parts = np.split(test.inputs, range(_SCORED_AT_ONCE, len(test.inputs), _SCORED_AT_ONCE))
        return {
            "accuracy": 100
            * float(np.mean(np.concatenate([_predicted(model, variables, part) for part in parts]) == test.labels))
        }

    require_even_shares(config)
    require_usable(run)
    with claimed(run, config, [{"id": id_, "name": name} for id_, name in enumerate(classes)], {"data": digest}):
        stage = Stage(STAGE, model, classify, batch, config.steps, validate)
        fit(stage, jax.device_get(initial_params(model, config.seed)), Fixed({}, {}), run)
    return read_history(run)[STAGE, "accuracy"]
