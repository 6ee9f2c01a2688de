"""Turns a preset, a config file and overrides into a checked `Config`."""

import difflib
import math
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec

from dhd_jax.config import PRESETS, Config, Recipe
from dhd_jax.console import say
from dhd_jax.errors import InputError
from dhd_jax.files import read_mapping
from dhd_jax.methods import METHODS

FORMAT = 1
"""The version of everything that a run stores."""

_CHOSEN_BY_BEST = {
    "method", "backbone", "weights", "teacher_steps", "deform_layers", "backbone_deform_layers", "fusion", "fuse_after",
    "encoding", "transfer", "transfer_weight", "transfer_scale", "delta", "inherit_head",
}  # fmt: skip
Settings = TypeVar("Settings", bound=Recipe)


def make_config(preset: str | None = None, file: str | Path | None = None, **overrides: Any) -> Config:
    """A preset, changed by a JSON, YAML or TOML file and then by `overrides`.

    With no preset here or under `preset` in the file, it is `best`; or, for settings that name a method, a
    backbone or a use of depth, `small` on a CPU and `paper` on an accelerator.
    """
    stored = read_mapping(Path(file)) if file else {}
    named = stored.pop("preset", "paper" if "format" in stored else None)  # A run's own file needs only defaults.
    require_known_format(stored.pop("format", FORMAT), file)
    changes = _checked(Config, stored, f"{file}: ") | _checked(Config, overrides)
    preset = preset or named or _suited_preset(changes)
    if "steps" in changes:
        changes.setdefault("teacher_steps", changes["steps"])
    if not isinstance(preset, str) or preset not in PRESETS:
        raise InputError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    return changed(PRESETS[preset], **changes)


def changed(settings: Settings, **changes: Any) -> Settings:
    """`replace`, with each value and their combination checked."""
    settings = replace(settings, **_checked(type(settings), changes))
    if isinstance(settings, Config):
        _check_combination(settings)
    return settings


def read_config(path: Path) -> Config:
    """A run's resolved config. Settings that its version did not have take their defaults."""
    return make_config("paper", path)


def require_known_format(version: object, source: object) -> None:
    if version != FORMAT:
        raise InputError(f"{source}: has format {version!r}, and this version reads format {FORMAT}; upgrade dhd_jax")


def _suited_preset(changed_names: Collection[str]) -> str:
    import jax

    if _CHOSEN_BY_BEST.isdisjoint(changed_names):
        say(
            "No preset given: using 'best', the most accurate. It learns from RGB alone; 'small' learns from depth too."
        )
        return "best"
    preset = "small" if jax.default_backend() == "cpu" else "paper"
    say(f"No preset given: using '{preset}', which suits these settings on this {jax.default_backend().upper()}.")
    return preset


def _checked(owner: type[Recipe], values: Mapping[str, Any], where: str = "") -> dict[str, Any]:
    checked, known = {}, {field.name: field for field in fields(owner)}
    for key, given in values.items():
        name = str(key).replace("-", "_")
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            raise InputError(f"{where}unknown setting {key!r}" + (f"; did you mean {close[0]!r}?" if close else ""))
        kind, (low, high) = known[name].type, known[name].metadata["range"]
        try:
            value = msgspec.convert(str(given) if isinstance(given, Path) else given, kind, strict=False)
        except msgspec.ValidationError as error:
            choices = f"; choose from {', '.join(get_args(kind))}" if get_args(kind) else ""
            raise InputError(f"{where}{name}: {error}{choices}") from error
        if low is not None and not (math.isfinite(value) and low <= value <= high):
            raise InputError(f"{where}{name} must be from {low} to {high}, not {value}")
        checked[name] = value
    return checked


def _check_combination(config: Config) -> None:
    if config.method not in ("auto", *METHODS):
        raise InputError(f"unknown method {config.method!r}; choose from auto, {', '.join(METHODS)}")
    if config.backbone_deform_layers and config.transformer:
        raise InputError(f"{config.backbone} has no convolutions for backbone_deform_layers to make deformable")
    if config.width % 8:
        raise InputError(f"width must be a multiple of 8, not {config.width}")
    if config.deform_layers > config.tower_depth:
        raise InputError(f"deform_layers ({config.deform_layers}) cannot exceed tower_depth ({config.tower_depth})")
    if config.short_side > config.long_side:
        raise InputError(f"short_side ({config.short_side}) cannot exceed long_side ({config.long_side})")
