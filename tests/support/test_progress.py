import pytest

from compiler_opt.support import console


@pytest.mark.parametrize(
    ("done", "total", "ending"),
    [
        (0, 0, ""),
        (0, 3000, ""),
        (1, 3000, ""),
        (30, 3000, ", about 50 min left"),
        (1500, 3000, ", about 30 s left"),
        (3000, 3000, ""),
    ],
)
def test_a_log_gives_the_time_left_once_enough_is_done(monkeypatch, capsys, done, total, ending):
    now = 0.0
    monkeypatch.setattr(console.time, "monotonic", lambda: now)
    with console.progress("Building") as advance:
        now = 30.2
        advance(done, total)
    assert capsys.readouterr().err.splitlines()[0] == f"Building: {done}/{total}{ending}"
