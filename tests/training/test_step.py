import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dhd_jax.config import CLASSIFIERS, PRESETS
from dhd_jax.methods.common.method import AXIS
from dhd_jax.methods.dhd import hallucinate
from dhd_jax.models.detectors import Student, Teacher
from dhd_jax.models.parameters import apply, initial_params
from dhd_jax.training.batches import Batches
from dhd_jax.training.optimizer import learning_rate, make_optimizer
from dhd_jax.training.step import Fixed, State, make_step
from tests.support import micro_config, opened

CONFIG = micro_config(batch_size=4)
MODEL = Student(CONFIG, 5)


@pytest.fixture(scope="module")
def weights():
    teacher = jax.device_get(initial_params(Teacher(CONFIG, 5), 1))
    teacher |= {name: np.full(18, 0.3, np.float32) for name in teacher if name.endswith("offsets/bias")}
    teacher["classifier/conv/bias"] = np.zeros(5, np.float32)
    return jax.device_get(initial_params(MODEL, 0)), teacher


@pytest.fixture(scope="module")
def batch(rooms):
    return Batches(opened(rooms).splits["train"], CONFIG, rgb=True, depth="hha")(0)


@pytest.fixture(scope="module")
def descend(weights):
    """One step of plain descent at rate 1, which moves each weight by its gradient."""
    step = make_step(MODEL, hallucinate, optax.sgd(1.0))

    def run(batch, params=weights[0]):
        devices = len(batch.rgb)
        inputs = State(params, optax.sgd(1.0).init(params), np.int32(0)), Fixed({}, weights[1])
        result = step(*jax.tree.map(lambda x: np.stack([x] * devices), inputs), batch, np.zeros(devices, np.float32))
        return jax.tree.map(lambda x: np.asarray(x)[0], result)

    return run


@pytest.mark.parametrize("objects", ["unequal", "none on one device", "none"])
def test_two_devices_give_one_devices_gradient(objects, batch, descend, weights):
    valid = batch.truth.valid.copy()
    valid[0, 0], valid[0, 1] = False, valid[0, 1] & (objects == "unequal")
    batch = batch._replace(truth=batch.truth._replace(valid=valid & (objects != "none")))
    two, metrics = descend(batch)
    one, expected = descend(jax.tree.map(lambda x: x.reshape(1, 4, *x.shape[2:]), batch))
    assert metrics["failures"] == 0 and metrics == pytest.approx(expected, rel=1e-3)
    for name, start in weights[0].items():
        gradient = start - one.params[name]
        assert_allclose(start - two.params[name], gradient, atol=1e-2 * abs(gradient).max() + 1e-6, err_msg=name)


def test_depth_teaches_only_the_h_branch_and_what_lies_under_it(batch, descend):
    (taught, metrics), (untaught, without) = descend(batch), descend(batch._replace(has_depth=~batch.has_depth))
    assert metrics["transfer"] > 0 == without["transfer"]
    moved = {name.split("/")[0] for name in taught.params if (taught.params[name] != untaught.params[name]).any()}
    assert "H" in moved and moved <= {"H", "fpn", "backbone"}


def test_a_step_that_is_not_finite_changes_nothing(batch, descend, weights):
    broken = weights[0] | {"classifier/conv/bias": np.full(5, np.nan, np.float32)}
    state, _ = descend(batch, broken)
    assert state.failures == 1
    jax.tree.map(assert_array_equal, state.params, broken)


def test_the_three_transfer_losses_and_both_scales(batch, weights):
    def transfer(**changes):
        model = Student(micro_config(transfer_weight=1, **changes), 5)
        shares = jax.vmap(lambda part: hallucinate(model, *weights, part)[0]["transfer"], axis_name=AXIS)
        return float(jax.jit(shares)(batch).sum())

    # H's offsets are 0 and D's 0.3 everywhere, and D's deformed classifier is surer by about 0.49.
    assert transfer(transfer="all") == pytest.approx(0.09, rel=1e-4)
    assert transfer(transfer="positive") == pytest.approx(0.09, rel=1e-4)
    assert transfer(transfer="weighted") == pytest.approx(0.09 * np.exp(0.25 * 0.49), rel=0.02)
    literal = transfer(transfer="positive", transfer_scale="positives")
    assert 2 * 18 * 0.09 < literal < transfer(transfer="all", transfer_scale="positives")


def test_bfloat16_stays_close_to_float32_and_its_outputs_are_float32(batch, weights):
    def outputs(**changes):
        return jax.jit(apply, static_argnums=0)(Student(micro_config(**changes), 5), weights[0], batch.rgb[0])

    full, half = outputs(), outputs(precision="bfloat16", remat=True)
    assert {leaf.dtype for leaf in jax.tree.leaves(half)} == {np.dtype("float32")}
    assert 0 < abs(half.logits - full.logits).mean() < 0.05 * full.logits.std()


def test_the_papers_step_is_bounded_however_steep_the_loss():
    optimizer, params = make_optimizer(PRESETS["paper"], 10), {"a/bias": np.float32(0)}
    updates, _ = optimizer.update({"a/bias": np.float32(3e4)}, optimizer.init(params), params)
    assert updates["a/bias"] == pytest.approx(-35e-3)


def test_the_papers_schedule_and_momentum():
    rate = learning_rate(PRESETS["paper"], 50_000)
    assert [float(rate(step)) for step in (500, 39_999, 40_000)] == pytest.approx([1e-3, 1e-3, 1e-4])
    assert 0 < rate(0) < rate(250) < rate(499) < 1e-3
    optimizer, params = make_optimizer(PRESETS["paper"], 10), {"a/kernel": np.float32(2), "a/bias": np.float32(2)}
    _, state = optimizer.update(dict.fromkeys(params, np.float32(1)), optimizer.init(params), params)
    updates, _ = optimizer.update(dict.fromkeys(params, np.float32(1)), state, params)
    assert jax.tree.map(float, updates) == pytest.approx(
        {"a/kernel": -1.9e-3 * (1 + 2 * 5e-4), "a/bias": -1.9e-3}, rel=1e-5
    )


def test_backbones_and_offsets_have_rates_of_their_own():
    config = micro_config(optimizer="sgd", learning_rate=1, backbone_rate=0.5, offset_rate=0.1, warmup=0, clip_norm=0)
    rates = {"H/bias": 1, "H/offsets/bias": 0.1, "backbone_H/bias": 0.5, "backbone/conv2/offsets/bias": 0.05}
    optimizer, ones = make_optimizer(config, 10), dict.fromkeys(rates, np.float32(1))
    updates, _ = optimizer.update(ones, optimizer.init(ones), ones)
    assert {name: -float(update) for name, update in updates.items()} == pytest.approx(rates)


def test_the_cifar_resnets_schedule():
    rate = learning_rate(CLASSIFIERS["resnet20"], 64_000)
    assert [float(rate(step)) for step in (400, 31_999, 32_000, 48_000)] == pytest.approx([0.1, 0.1, 0.01, 0.001])
