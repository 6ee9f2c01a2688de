"""What one of the paper's two cards has to hold, by the compiler's analysis of the accelerators' code path."""

from dataclasses import replace
from unittest.mock import patch

import jax
import numpy as np

from benchmarks.inputs import CLASSES, random_batch
from dhd_jax.config import PRESETS
from dhd_jax.methods.dhd import hallucinate
from dhd_jax.models.detectors import Student, Teacher
from dhd_jax.models.parameters import shapes_of, split_frozen
from dhd_jax.ops import platform
from dhd_jax.training.optimizer import make_optimizer
from dhd_jax.training.step import Fixed, State, make_step

# By default the CPU's compiler orders a program for concurrency, and a GPU's for memory.
_LEAST_MEMORY = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}


def run() -> None:
    devices = jax.local_device_count()
    for remat in False, True:
        config = replace(PRESETS["paper"], batch_size=2 * devices, precision="float32", remat=remat)
        model, optimizer = Student(config, CLASSES), make_optimizer(config, config.steps)
        params, frozen = split_frozen(shapes_of(model), config)
        state = State._make((params, jax.eval_shape(optimizer.init, params), np.int32(0)))
        trees = state, Fixed(frozen, shapes_of(Teacher(config, CLASSES))), np.float32(0)
        state, fixed, stop = jax.tree.map(lambda x: jax.ShapeDtypeStruct((devices, *x.shape), x.dtype), trees)
        jax.clear_caches()
        with patch.object(platform, "on_cpu", lambda: False):
            lowered = make_step(model, hallucinate, optimizer).lower(state, fixed, random_batch(config), stop)  # type: ignore[attr-defined]
        jax.clear_caches()
        sizes = lowered.compile(_LEAST_MEMORY).memory_analysis()
        kept = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
        note = f"{kept / 2**30:.2f} GiB of state and {sizes.temp_size_in_bytes / 2**30:.2f} GiB of temporaries"
        print(f"| paper, student's step on 2 images{' with remat' * remat} | | | | {note} |", flush=True)
