import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file

from dhd_jax import make_config
from dhd_jax.methods.common.roles import method_of
from experiments import tables
from experiments.rows import TABLES
from experiments.runner import Runner
from tests.support import MICRO, micro_config, rows_of, unfinished_copy


@pytest.fixture(scope="module")
def options(rooms, tmp_path_factory):
    return "--data", rooms, "--out", tmp_path_factory.mktemp("tables"), *MICRO, "--seeds", 222


@pytest.fixture(scope="module")
def runs(options):
    with pytest.raises(SystemExit, match="0"):
        tables.main([*map(str, ("table2", "--rows", "hallucination", "rock", "cao", "rgbd", *options))])
    return {run.name.split("-")[0]: run for run in (options[3] / "runs").iterdir()}


def test_each_loss_on_depth_falls(runs):
    for run, name in ("hallucination", "transfer"), ("rock", "transfer"), ("estimator", "unary_error"):
        values = [row[name] for row in rows_of(runs[run])]
        assert len(values) == 40 and np.mean(values[-8:]) < 0.85 * np.mean(values[:4]), run


def test_caos_estimator_stays_as_it_was_trained(runs):
    estimator, student = (
        load_file(runs["estimator"] / "estimator.safetensors"),
        load_file(runs["cao"] / "student.safetensors"),
    )
    assert all((student[f"frozen_estimator/{name}"] == value).all() for name, value in estimator.items())


@pytest.mark.parametrize("method", ["hallucination", "rock", "cao", "rgbd"])
def test_a_rival_resumes_bit_identical(method, dhd, rooms, runs, tmp_path):
    run = unfinished_copy(runs[method], tmp_path / "run")
    guide = runs.get(method_of(micro_config(method=method)).guide)
    result = dhd("train", rooms, "--out", run, *(["--teacher", guide] if guide else []))
    assert "resuming after step 30" in result.err
    assert (run / "student.safetensors").read_bytes() == (runs[method] / "student.safetensors").read_bytes()


def test_only_the_ceiling_reads_depth_once_trained(dhd, runs, data, tmp_path):
    assert dhd("eval", runs["rgbd"], data).status == 0
    assert dhd("predict", runs["rgbd"], data / "images", "--out", tmp_path).refused("reads real depth")
    shutil.rmtree(data / "depth")
    assert dhd("eval", runs["rgbd"], data).refused("no depth")
    for method in "hallucination", "rock", "cao":
        assert dhd("eval", runs[method], data, "--json", tmp_path / "scores.json").status == 0
        assert (
            json.loads((tmp_path / "scores.json").read_text())
            == json.loads((runs[method] / "scores.json").read_text())["student"]
        )
        assert dhd("predict", runs[method], data / "images/val_00000.jpg", "--out", tmp_path / "out").status == 0
    assert dhd("export", runs["cao"], "--out", tmp_path / "a.onnx").refused("cao method cannot be exported")


def test_tables_skip_finished_runs_and_share_their_teacher(dhd, options, runs):
    out, before = options[3], (runs["teacher"] / "metrics.jsonl").stat().st_mtime_ns
    table = json.loads((out / "table2.json").read_text())
    assert [row["row"] for row in table["rows"]] == [
        "HallucinationNet",
        "ROCK",
        "Cao et al.",
        "Real depth at test time",
    ]
    assert table["rows"][1]["paper"] == 44.89 and table["rows"][1]["parameters"] < table["rows"][0]["parameters"]
    result = dhd("table1", "--rows", "teacher", *options, entry=tables.main)
    scores = json.loads((runs["teacher"] / "scores.json").read_text())
    assert f"| The teacher, on depth | 1 | {scores['teacher']['map']:.1f} |" in result.out
    assert (runs["teacher"] / "metrics.jsonl").stat().st_mtime_ns == before and len(list((out / "runs").iterdir())) == 6
    assert (runs["hallucination"] / "teacher.safetensors").read_bytes() == (
        runs["teacher"] / "teacher.safetensors"
    ).read_bytes()


def test_mistakes_show_before_any_training(dhd, rooms, tmp_path):
    options = "--data", rooms, "--out", tmp_path / "out", *MICRO
    assert dhd("table1", "--rows", "eq9", *options, entry=tables.main).refused("no row 'eq9'", "eq4")
    assert dhd("table3", *options, entry=tables.main).refused("deform_layers (3) cannot exceed")
    assert dhd("table1", "--inherit-head", "true", *options, entry=tables.main).refused("--inherit-head has no use")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("preset", ["small", "paper"])
def test_every_row_is_possible_and_a_run_of_its_own(preset, rooms, tmp_path):
    runner = Runner(rooms, tmp_path, make_config(preset))
    for table in TABLES.values():
        configs = [(runner.config(row), row.guide_only, row.estimated) for row in table.rows.values()]
        assert len(set(configs)) == len(configs) and all(method_of(config) for config, *_ in configs)
    guides = {runner.config(row._replace(guide_only=True)) for row in list(TABLES["fusion"].rows.values())}
    assert len(guides) == 1
