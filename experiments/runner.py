"""Trains the rows of a table. A run is named by its settings and data, so tables share runs, and runs share guides."""

from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import jax
import numpy as np

from dhd_jax.config import Config
from dhd_jax.console import say
from dhd_jax.data.findings import Findings
from dhd_jax.data.fingerprint import digest, fingerprint
from dhd_jax.data.folder import open_dataset
from dhd_jax.errors import InputError
from dhd_jax.files import replacing
from dhd_jax.inference.estimators import load_estimator
from dhd_jax.methods.common.roles import method_of
from dhd_jax.settings import changed
from dhd_jax.training.stages import train
from experiments.rows import Row

MATCHES = "matches.npz"
_STUDENTS_OWN = "steps", "transfer_weight", "transfer_scale", "delta", "inherit_head", "fusion", "fuse_after"
_NO_PART_OF_A_NAME = "seed", "checkpoint_every", "remat"


class Runner:
    """The runs of one config on one data set, in `out`/runs.

    Args:
        depth_model: What estimates depth for the rows that need it.
        guide_seed: Gives the rows of every seed this seed's guide, instead of their own seed's.
    """

    def __init__(
        self, data: Path, out: Path, base: Config, depth_model: str = "", guide_seed: int | None = None
    ) -> None:
        self.data, self.out, self.base, self.depth_model, self.guide_seed = data, out, base, depth_model, guide_seed

    def config(self, row: Row, seed: int = 0) -> Config:
        """Raises `InputError` if the row cannot be trained. Settings that it never reads keep their defaults."""
        config = changed(self.base, **row.changes, seed=seed)
        method = method_of(config)
        unread: list[str] = []
        if row.guide_only:
            unread += _STUDENTS_OWN
            config = replace(config, method="dhd" if method.guide == "teacher" else config.method, transfer="all")
        elif not method.guide:
            unread.append("teacher_steps")
        return replace(config, **{name: getattr(Config, name) for name in unread})

    def run(self, row: Row, seed: int, init: Path | None = None) -> Path:
        """Trains or resumes a row's run, unless it is finished."""
        config, folder = self.config(row, seed), self._folder(row, init, seed)
        if (folder / MATCHES).exists():
            return folder
        guide = None
        if method_of(config).guide and not row.guide_only:
            guide = self.run(row._replace(guide_only=True), seed if self.guide_seed is None else self.guide_seed)
        say(f"{row.title}{': its guide' * row.guide_only}, seed {seed}: {folder}")
        model = self.depth_model if row.estimated else None
        scores = train(
            self.data, folder, config, teacher=guide, init=init, estimate_depth=model, guide_only=row.guide_only
        )
        scored = scores.get("teacher" if row.guide_only else "student")
        if not scored and not row.guide_only:
            raise InputError(f"{self.data}: has no frames with boxes to score")
        with replacing(folder / MATCHES) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **(scored.matches._asdict() if scored else {}))
        jax.clear_caches()  # A table's programs would otherwise pile up in memory.
        return folder

    def finished(self, row: Row) -> dict[int, Path]:
        """A row's finished runs, by seed."""
        pattern = self._folder(row, None, "*")
        runs = {
            int(path.parent.name.rpartition("seed")[2]): path.parent
            for path in pattern.parent.glob(f"{pattern.name}/{MATCHES}")
        }
        return dict(sorted(runs.items()))

    def _folder(self, row: Row, init: Path | None, seed: object) -> Path:
        config = self.config(row)
        own = {
            name: value
            for name, value in asdict(config).items()
            if value != getattr(Config, name) and name not in _NO_PART_OF_A_NAME
        }
        guide = method_of(config).guide
        shared = self.guide_seed if guide and not row.guide_only else None
        sources = self._data_digest, row.estimated and self._estimator_digest, init and init.name, shared
        name = digest([sorted(own.items()), sources])[:10]
        return self.out / "runs" / f"{guide if row.guide_only else config.method}-{name}-seed{seed}"

    @cached_property
    def _data_digest(self) -> str:
        dataset = open_dataset(self.data, findings := Findings())
        findings.raise_first_error()
        frames = [frame for split in dataset.divide()[:2] for frame in split]
        return digest(fingerprint(dataset, frames, frames[:: len(frames) // 200 + 1]).values())

    @cached_property
    def _estimator_digest(self) -> str:
        return load_estimator(self.depth_model).digest
