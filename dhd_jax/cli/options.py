"""Settings as command-line options."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Collection, Iterable
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

from dhd_jax.config import PRESETS, Config, Recipe


def add_config_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--preset", choices=PRESETS, help="by default best, unless other options name a method, a backbone or depth"
    )
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings in JSON, YAML or TOML")
    add_settings(parser, PRESETS.values())


def add_settings(parser: ArgumentParser, presets: Iterable[Recipe], only: Collection[str] = ()) -> None:
    """An option for each setting, whose help shows its values in the presets."""
    settings, presets = parser.add_argument_group("settings, which override the preset"), list(presets)
    for field in fields(presets[0]):
        if field.name in (only or [field.name]):
            values = " / ".join(dict.fromkeys(str(getattr(preset, field.name)) for preset in presets))
            settings.add_argument(
                f"--{field.name.replace('_', '-')}",
                default=SUPPRESS,
                metavar="|".join(get_args(field.type)) or getattr(field.type, "__name__", "").upper(),
                help=f"{field.metadata['help']} [{values}]".replace("%", "%%"),
                **({"nargs": "?", "const": True} if field.type is bool else {}),  # type: ignore[arg-type]
            )


def given_settings(arguments: Namespace) -> dict[str, Any]:
    return {field.name: getattr(arguments, field.name) for field in fields(Config) if field.name in arguments}
