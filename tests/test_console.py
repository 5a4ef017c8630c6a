from types import SimpleNamespace

from unshortcut.core import console


def test_the_time_left_follows_the_recent_pace(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=lambda: clock.now))

    with console.progress("Training", 130) as advance:
        for seconds in [1] * 100 + [60] * 20:
            clock.now += seconds
            advance(1)

    assert capsys.readouterr().err.splitlines()[-1] == "Training: 120/130, 0:10:00 left"
