from dhd_jax.console import console, tracked


def test_a_log_gets_a_line_of_progress_now_and_then(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(console, "get_time", lambda: now)
    for _ in tracked(range(9), "[red]work"):
        now += 10
    assert capsys.readouterr().err.splitlines() == ["[red]work 4/9  0:00:50 left", "[red]work 8/9  0:00:10 left"]
