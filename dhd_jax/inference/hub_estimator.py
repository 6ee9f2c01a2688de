"""Depth models that run in `transformers`, which is an optional extra."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image

from dhd_jax.errors import InputError

_METRIC_KINDS = "depth_pro", "glpn", "zoedepth"


def gives_metres(config: Any) -> bool:
    """True only where the model's kind or its config says so. DPT is metric only as a head on DINOv2."""
    backbone = getattr(getattr(config, "backbone_config", None), "model_type", None)
    declared = getattr(config, "depth_estimation_type", None) == "metric"
    return declared or config.model_type in _METRIC_KINDS or (config.model_type, backbone) == ("dpt", "dinov2")


class HubEstimator:
    """Only safetensors are read, and no code of the model's own is run."""

    def __init__(self, name: str) -> None:
        try:
            import transformers
        except ImportError as error:
            raise InputError(f"{name}: not a DCNF's run, and other models need: pip install 'dhd_jax[hub]'") from error
        try:
            model, loaded = transformers.AutoModelForDepthEstimation.from_pretrained(
                name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
            )
            processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
        except Exception as error:  # The hub's errors and those of transformers share no base class.
            raise InputError(f"{name}: cannot be loaded as a depth model: {str(error).splitlines()[0]}") from error
        if any("head" in key for key in loaded["missing_keys"]):
            raise InputError(f"{name}: holds no weights for a depth head")
        self.metric = gives_metres(model.config)
        digest = hashlib.sha256(f"{self.metric}{processor.to_json_string()}".encode())
        for tensor in model.state_dict().values():
            digest.update(tensor.float().numpy().tobytes())
        self.digest = digest.hexdigest()
        self._pipeline = transformers.pipeline("depth-estimation", model, image_processor=processor)

    def __call__(self, images: Iterable[Image.Image]) -> Iterator[np.ndarray]:
        for image in images:
            yield self._pipeline(image)["predicted_depth"].float().cpu().numpy().reshape(image.size[::-1])
