import gc
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

os.environ |= {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false", "COLUMNS": "200"}

import unshortcut
from unshortcut.cli.commands import app
from unshortcut.data import made_up

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"run", "browser", "start", "public_data"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    os.environ["UNSHORTCUT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def _cheap_collections():
    """Each training starts a full garbage collection, which would walk through all of torch and transformers."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def tickets(tmp_path_factory):
    """A folder of made-up files in which the footer is the shortcut, except in `shifted`."""
    folder = tmp_path_factory.mktemp("tickets")
    for seed, (name, rows, agreement) in enumerate([("train", 2400, 0.9), ("ordinary", 400, 0.9), ("shifted", 600, 0)]):
        frame = made_up.tickets(rows, agreement=agreement, seed=seed)
        frame.assign(region=["north", "south"] * (rows // 2)).to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    from unshortcut.models import tiny

    folder, rows = tmp_path_factory.mktemp("tiny-bert"), made_up.tickets(500, agreement=0, seed=0)
    tiny.save_text_model(folder, [*rows["message"], *rows["footer"]], width=32)
    return folder


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    from unshortcut.models import tiny

    folder = tmp_path_factory.mktemp("tiny-resnet")
    tiny.save_image_model(folder)
    return folder


@pytest.fixture(scope="session")
def options(text_model):
    """What `train` needs for the tickets."""
    return {
        "inputs": ["message", "footer"],
        "label": "label",
        "shortcuts": "only:footer",
        "model": text_model,
        "learning_rate": 3e-3,
        "epochs": 3,
        "device": "cpu",
    }


@pytest.fixture(scope="session")
def flags(text_model):
    """The same for the command line, with few steps."""
    columns = ["--input", "message", "--input", "footer", "--label", "label"]
    return [
        *columns,
        "--model",
        text_model,
        "--learning-rate",
        "3e-3",
        "--max-rows",
        200,
        "--epochs",
        1,
        "--device",
        "cpu",
    ]


@pytest.fixture(scope="session")
def run(tmp_path_factory, tickets, options):
    """A finished run with two seeds. Tests only read it."""
    folder = tmp_path_factory.mktemp("run")
    tests = {name: tickets / f"{name}.csv" for name in ("ordinary", "shifted")}
    unshortcut.train(tickets / "train.csv", tests=tests, groups="region", seeds=[0, 1], out=folder, **options)
    return unshortcut.load(folder)


@pytest.fixture
def cli():
    def invoke(*words, code=0):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in words and result.stdout else result.output

    return invoke


@pytest.fixture
def start():
    """Start the command line as a real process. None outlives its test."""
    started = []

    def start_process(*words, **options):
        command = [sys.executable, "-m", "unshortcut", *map(str, words)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, **pipes | options))
        return started[-1]

    yield start_process
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("UNSHORTCUT_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set UNSHORTCUT_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        (pytest.fail if os.environ.get("UNSHORTCUT_REQUIRE_BROWSER") else pytest.skip)("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save
