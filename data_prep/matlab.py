"""MATLAB files of the kind that is not HDF5."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import scipy.io

from dhd_jax.errors import InputError


def read_variables(file: Path | BinaryIO, source: object, *names: str) -> list[list[Any]]:
    """Each named variable as a list, with structs as dictionaries."""
    try:
        variables = scipy.io.loadmat(file, simplify_cells=True, variable_names=names)
    except (scipy.io.matlab.MatReadError, ValueError, OSError, IndexError, NotImplementedError) as error:
        raise InputError(f"{source}: not a readable MATLAB file: {error}") from error
    if missing := [name for name in names if name not in variables]:
        raise InputError(f"{source}: holds no variable {missing[0]}")
    return [as_list(variables[name]) for name in names]


def as_list(value: Any) -> list[Any]:
    """Undoes squeezing, which turns a list of one into its item."""
    return list(value) if isinstance(value, list) or np.ndim(value) else [value]
