"""The cache keeps to its limit, can be shown and cleared, and lets a shortcut model resume."""

import os

import numpy as np
import pytest

import unshortcut
from unshortcut.data import made_up
from unshortcut.runs import cache
from unshortcut.training.checkpoints import Checkpoints


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHORTCUT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def use(name, kilobytes=100):
    cache.cached(entry := cache.entry("logits", name), lambda: {"values": np.zeros(1000 * kilobytes, dtype=np.uint8)})
    return entry


def test_what_was_used_longest_ago_goes_first(monkeypatch):
    monkeypatch.setenv("UNSHORTCUT_CACHE_GB", "0.00035")
    entries = {name: use(name) for name in "abc"}
    for age, entry in enumerate(entries.values()):
        os.utime(entry, (age, age))
    use("a")
    entries["d"] = use("d")
    assert [name for name, entry in entries.items() if entry.exists()] == ["a", "c", "d"]
    assert list(use("huge", 1000).parent.iterdir()) == [cache.entry("logits", "huge")]


def test_clearing_spares_the_users_files_and_a_job_at_work(cli, root):
    use("a")
    (root / "logits" / "mine.npy").write_text("mine")
    (root / "other" / ("0" * 32)).mkdir(parents=True)
    held = cli("cache", "--json")
    assert held["kinds"] == {"logits": {"entries": 1, "bytes": pytest.approx(100_000, abs=400)}}
    assert f"{root} holds 100.2 kB, of at most 20.0 GB" in cli("cache")

    with cache.workspace(cache.entry("helpers", 1)) as busy:
        with cache.workspace(cache.entry("helpers", 1)) as second:
            assert second is None
        assert cli("cache", "--clear", "--json")["freed_bytes"] == held["bytes"]
        assert busy.exists()
    assert sorted(path.name for path in root.glob("*/*")) == ["0" * 32, "mine.npy"]


@pytest.mark.parametrize("limit", ["5 GB", "-1", "nan"])
def test_a_limit_that_is_no_size_is_named(cli, monkeypatch, limit):
    monkeypatch.setenv("UNSHORTCUT_CACHE_GB", limit)
    assert "UNSHORTCUT_CACHE_GB must be a number" in cli("cache", code=2)


@pytest.mark.parametrize("kind", ["shallow", "bagnet"])
def test_a_killed_shortcut_model_goes_on_where_it_was(kind, root, text_model, monkeypatch, capsys):
    data, spec, given = {
        "shallow": (made_up.tickets(240, agreement=0.9, seed=0), "shallow+epochs=2", {"model": text_model}),
        "bagnet": (
            made_up.tinted_digits(slice(200), agreement=0.9, seed=0),
            "texture+model=bagnet+size=16+epochs=3+folds=2",
            {},
        ),
    }[kind]
    unbroken = unshortcut.shortcut_probabilities(data, spec, **given)
    on_save, folders = Checkpoints.on_save, set()

    def dying(self, *args, **kwargs):
        on_save(self, *args, **kwargs)
        folders.add(self.folder)
        if len(folders) == 2 and args[1].global_step == 3:
            raise SystemExit

    monkeypatch.setenv("UNSHORTCUT_CACHE", str(root / "other"))
    with monkeypatch.context() as doomed, pytest.raises(SystemExit):  # noqa: PT012 (the patch ends with the job)
        doomed.setenv("UNSHORTCUT_CHECKPOINT_SECONDS", "0")
        doomed.setattr("unshortcut.training.checkpoints._MOST_TIME_SAVING", 1e9)
        doomed.setattr(Checkpoints, "on_save", dying)
        unshortcut.shortcut_probabilities(data, spec, **given)
    capsys.readouterr()

    assert unshortcut.shortcut_probabilities(data, spec, **given).equals(unbroken)
    said = capsys.readouterr().err
    assert (said.count(": training"), said.count("resuming from step 3")) == (1, 1)
    assert not list(root.rglob("*-unfinished"))
