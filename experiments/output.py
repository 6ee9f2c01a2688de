"""An experiment's table, as Markdown and as JSON."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dhd_jax.console import printable
from dhd_jax.files import replacing, write_json

_COLUMNS = {
    "row": ("", "{}"),
    "seeds": ("Seeds", "{}"),
    "mean": ("{measure}", "{:.1f}"),
    "deviation": ("Deviation", "{:.1f}"),
    "interval": ("95% over images", "{0[0]:.1f} to {0[1]:.1f}"),
    "gain": ("Gain", "{:+z.1f}"),
    "p": ("p over seeds", "{:.2g}"),
    "gain_interval": ("Gain, 95% over images", "{0[0]:+z.1f} to {0[1]:+z.1f}"),
    "parameters": ("Parameters", "{:,}"),
    "latency": ("Latency, ms", "{:.0f}"),
    "length": ("Length, cells", "{:.2f}"),
    "from_teacher": ("From D, cells", "{:.2f}"),
    "surface": ("On the cell's surface", "{:.1%}"),
    "turned": ("The same, turned", "{:.1%}"),
    "paper": ("Paper (not comparable)", "{:.2f}"),
}


def _as_text(cell: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", printable(cell))


def write_table(path: Path, title: str, measure: str, rows: list[dict[str, Any]], about: Mapping[str, Any]) -> None:
    """Writes `path` with .md and .json, and prints the first. Only the JSON holds `about` and each seed's value."""
    shown = [{**row, "seeds": len(row.get("by_seed", ())) or None} for row in rows]
    columns = {key: form for key, form in _COLUMNS.items() if any(row.get(key) is not None for row in shown)}
    lines = [[name.format(measure=measure) for name, _ in columns.values()], ["---"] + ["--:"] * (len(columns) - 1)]
    for row in shown:
        lines.append(
            ["" if row.get(key) is None else _as_text(form.format(row[key])) for key, (_, form) in columns.items()]
        )
    text = f"# {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
    with replacing(path.with_suffix(".md")) as partial:
        partial.write_text(text, encoding="utf-8")
    write_json(path.with_suffix(".json"), {"title": title, "measure": measure, **about, "rows": rows})
    print(text)
