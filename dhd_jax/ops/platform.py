"""What the operations need to know about the device that they are traced for."""

import jax
import jax.numpy as jnp

from dhd_jax.cores import usable_cores


def on_cpu() -> bool:
    """Whether to use the formulations that were tuned for XLA's CPU back end."""
    return jax.default_backend() == "cpu"


def on_one_core() -> bool:
    """Whether each CPU device has a single core, so that small operations leave none idle."""
    return usable_cores() <= jax.local_device_count()


def compute_dtype(precision: str) -> jnp.dtype:
    """The type of features and products. "auto" is bfloat16 on accelerators with units for it."""
    if precision != "auto":
        return jnp.dtype(precision)
    device = jax.local_devices()[0]
    ampere_or_later = "cuda" in device.client.platform_version and float(device.compute_capability) >= 8
    return jnp.dtype("bfloat16" if ampere_or_later or device.platform == "tpu" else "float32")
