"""Checkpoints that a crash cannot spoil, taken by the clock and on Ctrl-C."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from unshortcut.core import files, processes
from unshortcut.core.console import note, say
from unshortcut.core.errors import InputError
from unshortcut.runs.arrays import check

_COMPLETE = "complete.json"
_MOST_TIME_SAVING = 0.05


class Checkpoints(TrainerCallback):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.interrupted = False
        self._interval = float(os.environ.get("UNSHORTCUT_CHECKPOINT_SECONDS", "45"))
        self._started = time.monotonic()
        self._due = self._started + self._interval
        self.latest = self._find_latest()
        self._earlier_seconds = files.read_json(self.latest / _COMPLETE)["seconds"] if self.latest else 0.0

    @property
    def seconds(self) -> float:
        """Time spent training, that before a resume included."""
        return self._earlier_seconds + time.monotonic() - self._started

    @contextmanager
    def saving_on_interrupt(self) -> Iterator[None]:
        """The first Ctrl-C or SIGTERM waits for the step to end and be saved. A second one does not."""

        def interrupt(*_: object) -> None:
            if self.interrupted and processes.count() == 1:
                raise KeyboardInterrupt
            self.interrupted = True
            say("Saving a checkpoint, then stopping.")

        may_handle = threading.current_thread() is threading.main_thread()
        previous = {
            number: signal.signal(number, interrupt) for number in (signal.SIGINT, signal.SIGTERM) if may_handle
        }
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
        if self.interrupted:
            raise KeyboardInterrupt

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._saving_since = time.monotonic()
        interrupted, due = map(
            any, zip(*processes.gather((self.interrupted, self._saving_since >= self._due)), strict=True)
        )
        self.interrupted |= interrupted
        # A run resumed from its last step would not know that it had already stopped.
        control.should_save = (interrupted or due) and not control.should_training_stop
        self._stop_after_saving = interrupted

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        processes.wait()
        if processes.is_writer():
            newest = self.folder / f"checkpoint-{state.global_step}"
            sizes = {path.name: path.stat().st_size for path in newest.iterdir() if path.name != _COMPLETE}
            files.write_json(newest / _COMPLETE, {"seconds": self.seconds, "sizes": sizes})
            for older in set(self.folder.glob("checkpoint-*")) - {newest}:
                files.remove(older)
        processes.wait()
        now = time.monotonic()
        self._due = now + max(self._interval, (now - self._saving_since) / _MOST_TIME_SAVING)
        if self._stop_after_saving:
            raise KeyboardInterrupt

    def _find_latest(self) -> Path | None:
        for checkpoint in sorted(self.folder.glob("checkpoint-*"), key=step_of, reverse=True):
            if _is_whole(checkpoint):
                return checkpoint
            note(f"The checkpoint at step {step_of(checkpoint)} is incomplete and was passed over.")
        return None


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


def _is_whole(checkpoint: Path) -> bool:
    try:
        sizes = files.read_json(checkpoint / _COMPLETE)["sizes"]
        check(checkpoint / "model.safetensors")
        return all((checkpoint / name).stat().st_size == size for name, size in sizes.items())
    except (OSError, ValueError, InputError):
        return False
