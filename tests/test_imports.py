"""Imports point one way, and the numerical core needs nothing but JAX's own family."""

import ast
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = [
    {"experiments"}, {"data_prep"}, {"cli"}, {"training"}, {"report", "export"}, {"inference"},
    {"evaluation", "methods"},
    {"models", "losses", "data"}, {"ops", "geometry"},
]  # fmt: skip
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def imports_of(module):
    path = ROOT.joinpath(*module.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    for node in ast.walk(ast.parse(path.read_text())) if path.exists() else ():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def modules(pattern):
    return [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in ROOT.glob(pattern)]


def layer(module):
    return module.removeprefix("dhd_jax.").split(".")[0]


def test_no_layer_imports_its_equal_or_one_above_it():
    sources = modules("dhd_jax/*/**/*.py") + modules("data_prep/*.py") + modules("experiments/*.py")
    edges = {(layer(source), layer(target)) for source in sources for target in imports_of(source)}
    assert ("training", "models") in edges
    assert {(a, b) for a, b in edges if a != b and b in RANK and RANK[b] <= RANK[a]} == set()


@pytest.mark.parametrize(
    "module", ["dhd_jax.training.step", "dhd_jax.training.optimizer", "dhd_jax.inference.decode", "dhd_jax.methods.dhd"]
)
def test_the_core_runs_on_a_bare_machine(module):
    seen, waiting = set(), [module]
    while waiting:
        new = set(imports_of(waiting.pop())) - seen
        seen |= new
        waiting += [name for name in new if name.startswith("dhd_jax.")]
    outside = {name.split(".")[0] for name in seen} - sys.stdlib_module_names
    assert {"optax", "flax"} & outside and outside <= {"dhd_jax", "jax", "flax", "optax", "chex", "jaxtyping", "numpy"}
