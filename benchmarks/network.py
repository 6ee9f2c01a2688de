"""The whole network: the student's training step, and inference through NMS."""

import itertools
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import torch
from flax.jax_utils import replicate

from benchmarks import peer
from benchmarks.inputs import CLASSES, lifelike_params, random_batch
from benchmarks.timing import report
from dhd_jax.config import PRESETS, Config
from dhd_jax.inference.decode import detect
from dhd_jax.methods.common.method import AXIS, Batch
from dhd_jax.methods.dhd import hallucinate
from dhd_jax.models.detectors import FCOS, Student, Teacher
from dhd_jax.models.parameters import Params, apply, split_frozen
from dhd_jax.training.optimizer import make_optimizer
from dhd_jax.training.step import Fixed, State, make_step

SMALL = replace(PRESETS["small"], encoding="hha")
LARGE = replace(PRESETS["paper"], encoding="hha", short_side=480, long_side=640, batch_size=2, remat=False)
_SETTLING_STEPS = 8  # A run's first steps fault in fresh memory for their temporaries, and its later ones do not.


def _batches_from_disk(config: Config, root: Path) -> Callable[[int], Batch]:
    """`dhd train`'s own loader, on rendered rooms of NYUDv2's size whose HHA is already in the cache."""
    from dhd_jax.data.findings import Findings
    from dhd_jax.data.folder import open_dataset
    from dhd_jax.data.rooms import write_rooms
    from dhd_jax.training.batches import Batches

    write_rooms(root, {"train": config.batch_size}, (560, 425))
    return Batches(open_dataset(root, Findings()).splits["train"], config, rgb=True, depth=config.encoding)


def require_same_outputs(model: FCOS, params: Params, images: np.ndarray) -> None:
    """Compares every output with the peer's, in full float32."""
    exact = model.clone(config=replace(model.config, precision="float32"))
    with jax.default_matmul_precision("highest"):
        ours = jax.jit(apply, static_argnums=0)(exact, params, images)
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        levels = peer.Network(model.config, params)(peer.to_torch(images))
    offsets = ours.offsets.get("H") or ours.offsets["D"]
    mine = ours.logits, ours.distances, ours.centerness[..., None], offsets[-1], ours.extras.get("undeformed_logits")
    theirs = zip(*(level._replace(offsets=level.offsets[-1]) for level in levels), strict=True)
    for array, maps in zip(mine, theirs, strict=True):
        if array is not None:
            np.testing.assert_allclose(array, peer.to_numpy(peer.packed(list(maps))), atol=5e-3)


def training(name: str, config: Config, rounds: int, loading: bool) -> None:
    """Ours loads, assigns and computes the real losses. The peer gets its batch free, and a trivial loss."""
    model, teacher = Student(config, CLASSES), Teacher(config, CLASSES)
    params, teacher_params, batch = lifelike_params(model), lifelike_params(teacher), random_batch(config)
    images = np.concatenate(np.asarray(batch.rgb))
    require_same_outputs(model, params, images[:1, :128, :160])
    require_same_outputs(teacher, teacher_params, images[:1, :128, :160])

    (learned, frozen), optimizer = split_frozen(params, config), make_optimizer(config, 1000)
    state, fixed = replicate(
        (State(learned, optimizer.init(learned), jnp.int32(0)), Fixed(frozen, teacher_params)), axis_name=AXIS
    )
    step, steps = make_step(model, hallucinate, optimizer), itertools.count()
    student, guide, pixels = (
        peer.Network(config, params, True),
        peer.Network(config, teacher_params),
        peer.to_torch(images),
    )
    kind = partial(torch.optim.SGD, momentum=0.9) if config.optimizer == "sgd" else torch.optim.AdamW
    peer_optimizer = kind(student.trainable, lr=1e-6, fused=True)

    def theirs(half: bool) -> None:
        with peer.autocast(half):
            with torch.no_grad():
                taught = guide(pixels)
            terms = []
            for level, target in zip(student(pixels), taught, strict=True):
                terms += [*level[:3], *(h - d for h, d in zip(level.offsets, target.offsets, strict=True))]
        peer_optimizer.zero_grad()
        torch.stack([term.float().square().mean() for term in terms]).sum().backward()
        peer_optimizer.step()

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as loader:
        load = _batches_from_disk(config, Path(folder)) if loading else lambda _: batch
        batch = load(0)

        def ours() -> object:
            nonlocal state, batch
            upcoming = loader.submit(load, next(steps))  # As in training, a batch loads while the last one runs.
            state, metrics = step(state, fixed, batch, np.zeros(jax.local_device_count(), np.float32))
            batch = upcoming.result()
            return state, metrics

        for _ in range(_SETTLING_STEPS):
            jax.block_until_ready(ours())
        seconds, against, precision = peer.race_best(ours, theirs, rounds)
    assert not state.failures.any()
    note = f"{config.batch_size / seconds:.2f} images/s, {'with' if loading else 'without'} loading; {precision}"
    report(f"{name}: student training, batch {config.batch_size}", seconds, against, note)


def inference(name: str, config: Config, rounds: int) -> None:
    model = Student(config, CLASSES)
    params, images = jax.device_put(lifelike_params(model)), np.concatenate(np.asarray(random_batch(config).rgb))
    network, sizes = peer.Network(config, params), np.tile(np.array(images.shape[2:0:-1], "f4"), (len(images), 1))
    ours = partial(detect, model, params, images, sizes)

    def theirs(half: bool) -> list[tuple[torch.Tensor, ...]]:
        with torch.inference_mode(), peer.autocast(half):
            return list(peer.detect(network(peer.to_torch(images)), *images.shape[1:3]))

    np.testing.assert_allclose(ours().scores[0, :20], peer.to_numpy(theirs(False)[0][1][:20]), atol=0.02)
    seconds, against, precision = peer.race_best(ours, theirs, rounds)
    note = f"{len(images) / seconds:.1f} images/s; {precision}"
    report(f"{name}: inference, batch {len(images)}", seconds, against, note)


def small(loading: bool) -> None:
    training("small", SMALL, 5, loading)
    for batch in 1, 8:
        inference("small", replace(SMALL, batch_size=batch), 5)


def large(loading: bool) -> None:
    training("ResNeXt-101 at 480x640", LARGE, 2, loading)
    inference("ResNeXt-101 at 480x640", LARGE, 3)
