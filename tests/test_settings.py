import pytest

from dhd_jax import InputError, make_config


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "\ufeffpreset: tiny\r\n\r\nlearning-rate: 3e-4\r\nsteps: 7\r\nseed: 1\r\n"),
        ("a.json", '\ufeff{"preset": "tiny", "learning_rate": 0.0003, "steps": 7.0, "seed": 1}'),
        ("a.TOML", 'preset = "tiny"\nlearning_rate = 3e-4\nsteps = 7\nseed = 1'),
    ],
)
def test_overrides_beat_the_file_which_beats_the_preset(name, text, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    config = make_config(file=tmp_path / name, seed="5")
    assert (config.width, config.learning_rate, config.steps, config.teacher_steps, config.seed) == (32, 3e-4, 7, 7, 5)


def test_teacher_steps_can_differ():
    assert make_config("tiny", steps=7, teacher_steps=3).teacher_steps == 3


@pytest.mark.parametrize(("changes", "preset"), [({"steps": 9}, "best"), ({"delta": 1}, "small")])
def test_the_default_preset_suits_the_settings_and_is_printed(changes, preset, capsys):
    assert make_config(**changes) == make_config(preset, **changes)
    assert f"using '{preset}'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learning_rat": 1}, "did you mean 'learning_rate'"),
        ({"steps": "1.5"}, "steps: Expected `int`"),
        ({"steps": 0}, "steps must be from 1"),
        ({"delta": "nan"}, "delta must be from"),
        ({"method": "depth"}, "choose from auto, cao, dhd"),
        ({"deform_layers": 5}, "cannot exceed tower_depth"),
    ],
)
def test_bad_settings_are_named(change, message):
    with pytest.raises(InputError, match=message):
        make_config("tiny", **change)
