"""Crashes, interruptions and several processes, with real processes."""

import json
import os
import shutil
import signal
import socket
import time
from itertools import count
from pathlib import Path

import pytest
import torch
import toys
from filelock import FileLock
from forking import Forked
from safetensors.torch import load_file

import unshortcut
from unshortcut.training import optimisers

pytestmark = pytest.mark.slow

TORCHRUN = ["--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
TORCHRUN += ["--start-method=fork", "--run-path", Path(__file__).with_name("as_if_large.py")]


@pytest.fixture
def fork(tmp_path_factory):
    """No process outlives its test."""
    started = []

    def fork_process(*words, module="unshortcut", env=None, most_file_bytes=None):
        started.append(Forked(tmp_path_factory.mktemp("output"), module, words, env or {}, most_file_bytes))
        return started[-1]

    yield fork_process
    for each in started:
        each.kill()


@pytest.fixture
def command(tickets, flags):
    return [
        "train",
        tickets / "ordinary.csv",
        *flags,
        "--shortcut",
        "only:footer",
        "--method",
        "learned-mixin",
        "--json",
    ]


def weights(folder):
    return load_file(folder / "model.safetensors")


def wait_for(forked, folder, pattern):
    deadline = time.monotonic() + 180
    while not any(folder.glob(pattern)):
        assert forked.process.is_alive(), forked.finish()[1]
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_killed_and_then_interrupted_run_ends_as_an_unbroken_one(cli, fork, command, tmp_path):
    command += ["--epochs", 3, "--patience", 3, "--batch-size", 8]
    unbroken = cli(*command, "--out", tmp_path / "unbroken")
    run, env = tmp_path / "broken", {"UNSHORTCUT_CHECKPOINT_SECONDS": "0", "UNSHORTCUT_CACHE": str(tmp_path / "cache")}

    killed = fork(*command, "--out", run, env=env)
    wait_for(killed, run, "checkpoints/baseline-seed0/best.safetensors")
    killed.kill()
    half_written = run / "checkpoints" / "baseline-seed0" / "checkpoint-74"
    half_written.mkdir()
    (half_written / "model.safetensors").write_bytes(b"half")

    interrupted = fork(*command, "--out", run, env=env)
    wait_for(interrupted, run, "checkpoints/debiased-seed0/best.safetensors")
    os.kill(interrupted.process.pid, signal.SIGINT)
    assert "step 74 is incomplete" in interrupted.finish()[1]
    assert interrupted.process.exitcode == 130

    resumed = cli(*command, "--out", run)
    assert resumed["training"]["baseline"]["resumed_from_step"] > 0
    assert resumed["training"]["debiased"]["resumed_from_step"] >= 25
    assert resumed["tests"] == unbroken["tests"]
    for model in ("model", "models/baseline-seed0"):
        torch.testing.assert_close(weights(run / model), weights(tmp_path / "unbroken" / model), atol=0, rtol=0)
    assert not (run / "checkpoints").exists()


def test_two_processes_give_the_weights_of_one(cli, fork, command, tmp_path, monkeypatch):
    monkeypatch.setattr(optimisers, "_LEAST_ENTRIES", 0)
    command += ["--no-dropout", "--epochs", 2, "--learning-rate", "1e-3", "--edit", "typos+share=0.5"]
    env = {"UNSHORTCUT_CACHE": str(tmp_path / "cache"), "UNSHORTCUT_CHECKPOINT_SECONDS": "0"}
    words = [*TORCHRUN, *command, "--accumulation", 2, "--out", tmp_path / "two"]
    output, errors = fork(*words, module="torch.distributed.run", env=env).finish()
    assert output, errors

    one, two = cli(*command, "--out", tmp_path / "one"), json.loads(output)
    for model in ("model", "models/baseline-seed0"):
        torch.testing.assert_close(
            weights(tmp_path / "two" / model), weights(tmp_path / "one" / model), atol=1e-4, rtol=0
        )
    assert (
        two["tests"]["held_out"]["models"]["debiased"]["classes"]
        == one["tests"]["held_out"]["models"]["debiased"]["classes"]
    )


@pytest.fixture
def generating(tmp_path):
    toys.pairs(150).to_csv(tmp_path / "pairs.csv", index=False)
    model, judge = (toys.save_model(tmp_path / kind, kind) for kind in ("bart", "roberta"))
    quick = ["--judged-inputs", 3, "--beams", 1, "--warm-up", 0, "--learning-rate", "1e-3", "--device", "cpu", "--json"]
    return ["generator", "train", tmp_path / "pairs.csv", "--model", model, "--judge", judge, *quick]


def test_the_wasserstein_term_sees_the_whole_update_however_it_is_divided(cli, fork, generating, tmp_path, monkeypatch):
    monkeypatch.setattr(optimisers, "_LEAST_ENTRIES", 0)
    generating += ["--method", "implicit", "--alpha", 30, "--no-dropout", "--max-steps", 3]
    words = [*TORCHRUN, *generating, "--accumulation", 2, "--out", tmp_path / "two"]
    output, errors = fork(*words, module="torch.distributed.run").finish()
    assert output, errors
    one = cli(*generating, "--out", tmp_path / "one")
    cli(*generating, "--alpha", 15, "--out", tmp_path / "other")

    def distance(run):
        ours, theirs = (weights(tmp_path / each / "model") for each in ("one", run))
        return sum((ours[name] - theirs[name]).abs().sum() for name in ours if "k_proj.bias" not in name)

    imbalances = [each["training"]["generator"]["losses"][-1]["imbalance"] for each in (one, json.loads(output))]
    assert imbalances[1] == pytest.approx(imbalances[0], rel=1e-4)
    assert distance("two") < distance("other") / 50


def test_sparse_updates_resume_exactly(cli, command, tmp_path, monkeypatch):
    command += ["--no-baseline", "--max-steps", 6]
    monkeypatch.setattr(optimisers, "_LEAST_ENTRIES", 0)
    assert cli(*command, "--out", tmp_path / "unbroken")["settings"]["schedule"]["optimizer"] == "sparse-adamw"
    step, steps = optimisers.SparseAdamW.step, count(1)

    def interrupted_once(self, closure=None):
        if next(steps) == 3:
            signal.raise_signal(signal.SIGINT)
        return step(self, closure)

    monkeypatch.setattr(optimisers.SparseAdamW, "step", interrupted_once)
    cli(*command, "--out", tmp_path / "broken", code=130)
    assert cli(*command, "--out", tmp_path / "broken")["training"]["debiased"]["resumed_from_step"] == 3
    torch.testing.assert_close(*(weights(tmp_path / run / "model") for run in ("broken", "unbroken")), atol=0, rtol=0)


def test_a_killed_generator_ends_as_an_unbroken_one(cli, fork, generating, tmp_path):
    generating += ["--epochs", 4, "--patience", 4]
    unbroken = cli(*generating, "--out", tmp_path / "unbroken")
    killed = fork(*generating, "--out", tmp_path / "broken", env={"UNSHORTCUT_CHECKPOINT_SECONDS": "0"})
    wait_for(killed, tmp_path / "broken", "checkpoints/generator/best.safetensors")
    killed.kill()
    resumed = cli(*generating, "--out", tmp_path / "broken")
    assert resumed["training"]["generator"]["resumed_from_step"] > 0
    assert resumed["judged"] == unbroken["judged"]
    torch.testing.assert_close(*(weights(tmp_path / run / "model") for run in ("broken", "unbroken")), atol=0, rtol=0)


def test_a_captioner_trains_in_two_processes_under_accelerate_launch(fork, image_model, tmp_path):
    toys.pictures(40).to_parquet(tmp_path / "pictures.parquet")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Its --cpu starts one process. With --multi_gpu it starts them all, and --device cpu then keeps them on the CPU.
    launcher = ["--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1"]
    launcher += [f"--main_process_port={port}", "-m", "unshortcut"]
    quick = ["--model", image_model, "--width", 32, "--max-steps", 3, "--warm-up", 1, "--precision", "bf16"]
    words = ["captioner", "train", tmp_path / "pictures.parquet", *quick, "--device", "cpu", "--out", tmp_path / "run"]
    output, errors = fork(
        *launcher, *words, "--accumulation", 2, "--json", module="accelerate.commands.launch"
    ).finish()
    assert output, errors
    training = json.loads(output)["training"]["captioner"]
    assert (training["steps"], set(training["losses"][-1])) == (3, {"step", "nll", "critic_loss"})
    assert set(unshortcut.predict(tmp_path / "run", toys.pictures(3), beams=1)["image_id"]) == {0, 1, 2}


def test_a_full_disk_is_named_and_the_run_goes_on_later(cli, fork, command, tmp_path):
    env = {"UNSHORTCUT_CACHE": str(tmp_path / "cache")}
    full = fork(*command, "--out", tmp_path / "run", most_file_bytes=60_000, env=env)
    errors = full.finish()[1]
    assert (full.process.exitcode, "Traceback" in errors) == (1, False), errors
    assert "repeat the command" in errors
    assert cli(*command, "--out", tmp_path / "run")["training"]["debiased"]["steps"] == 7


def test_a_second_writer_is_refused(cli, command, tmp_path):
    with FileLock(tmp_path / ".lock"):
        assert "Another process is writing" in cli(*command[:-1], "--out", tmp_path, code=2)


def test_a_loss_that_is_not_a_number_stops_the_run(cli, command, tmp_path):
    assert "Lower the learning rate" in cli(*command[:-1], "--learning-rate", "1e30", "--out", tmp_path, code=1)
    assert not (tmp_path / "model").exists()


def test_running_out_of_memory_names_the_remedy(cli, command, tmp_path, monkeypatch):
    monkeypatch.setattr(unshortcut.Trainer, "compute_loss", lambda *_, **__: torch.empty(2**60, dtype=torch.int8))
    assert "Raise --accumulation" in cli(*command[:-1], "--no-baseline", "--out", tmp_path, code=1)
    monkeypatch.undo()
    cli(*command, "--no-baseline", "--accumulation", 4, "--out", tmp_path)


def test_pickled_weights_need_trust(cli, command, text_model, tmp_path):
    pickled = shutil.copytree(text_model, tmp_path / "pickled")
    torch.save(weights(pickled), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    command = [*command[:-1], "--model", pickled, "--no-baseline", "--out", tmp_path / "run"]
    assert "--trust-model" in cli(*command, code=2)
    cli(*command, "--trust-model")


def test_a_run_from_a_newer_format_is_refused_by_name(run, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(json.loads((run.path / "run.json").read_text()) | {"format": 99}))
    with pytest.raises(unshortcut.InputError, match="is in format 99; this version reads up to 2"):
        unshortcut.load(tmp_path)
