"""The commands, flags, exit codes, signatures and names of the first release stay. More may be added.

Only public names are used, so that the source can move freely.
"""

import ast
import inspect
import pkgutil
import re
from operator import attrgetter
from pathlib import Path

import pandas as pd
import pytest
import torch
import toys
from released import FORMAT_1, RELEASED, commands, usage
from torch.optim.optimizer import register_optimizer_step_pre_hook
from transformers import TrainingArguments

import unshortcut


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_keeps_its_arguments_and_flags(name):
    released, today = RELEASED["commands"][name].split(), usage(commands()[name])
    # What was required may become optional, and what was given once may be repeated.
    allowed = {*today, *(word.replace("...", "") for word in today)}
    assert [word for word in released if word not in allowed and f"[{word}]" not in allowed] == []
    assert [word for word in today if word not in released and not word.startswith("[")] == []


def parameters_of(written):
    return inspect.signature(eval(f"lambda {written}: None")).parameters


def breaks(released, today):
    """How a call that suits the `released` parameters would now fail, or mean something else."""
    for place, (name, old) in enumerate(released.items()):
        new = today.get(name)
        if old.kind in (old.VAR_POSITIONAL, old.VAR_KEYWORD):
            if not any(each.kind == old.kind for each in today.values()):
                yield f"{old} is gone"
        elif new is None:
            yield f"{name} is gone"
        elif new.kind not in (old.kind, old.POSITIONAL_OR_KEYWORD):
            yield f"{name} is now {new.kind.description}"
        elif old.kind != old.KEYWORD_ONLY and list(today).index(name) != place:
            yield f"{name} has moved"
        elif old.default is not old.empty and (new.default is new.empty or old.default not in (..., new.default)):
            yield f"{name} has lost its default"
    for name, new in today.items():
        if name not in released and new.default is new.empty and new.kind not in (new.VAR_POSITIONAL, new.VAR_KEYWORD):
            yield f"{name} is new, and required"


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        ("a, b=1, more=None, *, c=2, other=0, **rest", []),
        ("a=0, b=1, c=2, **options", []),
        ("a, *, c=2, **rest", ["b is gone"]),
        ("a, b=1, *, c=2", ["**rest is gone"]),
        ("a, *, b=1, c=2, **rest", ["b is now keyword-only"]),
        ("a, more=0, b=1, *, c=2, **rest", ["b has moved"]),
        ("a, b, *, c=3, **rest", ["b has lost its default", "c has lost its default"]),
        ("a, b=1, *, c=2, more, **rest", ["more is new, and required"]),
    ],
)
def test_which_changes_of_a_signature_count_as_breaks(today, expected):
    assert list(breaks(parameters_of("a, b=1, *, c=2, **rest"), parameters_of(today))) == expected


def public(name):
    return attrgetter(name)(unshortcut)


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_a_public_callable_takes_the_calls_that_it_took(name):
    today = inspect.signature(public(name)).parameters
    assert list(breaks(parameters_of(" ".join(RELEASED["signatures"][name].split())), today)) == []


@pytest.mark.parametrize(("name", "base"), RELEASED["bases"].items())
def test_a_public_class_keeps_its_base(name, base):
    assert issubclass(public(name), pkgutil.resolve_name(base))


def test_public_objects_keep_their_attributes(tmp_path):
    probabilities, labels = [[0.8, 0.2], [0.3, 0.7], [0.6, 0.4]] * 10, [0, 1, 1] * 10
    objects = [
        unshortcut.load(FORMAT_1 / "audit"),
        unshortcut.Shortcut("length"),
        unshortcut.Objective(),
        unshortcut.Trainer(torch.nn.Linear(1, 1), TrainingArguments(tmp_path, use_cpu=True)),
        unshortcut.calibration.TemperatureCalibrator().fit(probabilities, labels),
        unshortcut.calibration.DirichletCalibrator().fit(probabilities, labels),
        unshortcut.theory.simulate(truth=0.8, reported=0.8, rows=10),
    ]
    for name, attributes in RELEASED["attributes"].items():
        [instance] = [each for each in objects if isinstance(each, public(name))]
        assert [each for each in attributes.split() if not hasattr(instance, each)] == [], name


@pytest.fixture
def train(tickets, flags, tmp_path):
    pd.read_csv(tickets / "ordinary.csv")[:90].to_csv(few := tmp_path / "few.csv", index=False)
    return ["train", few, *flags, "--shortcut", "length", "--calibrator", "none", "--out", tmp_path / "run"]


def test_the_exit_codes_of_success_failure_bad_input_and_a_finding(cli, train, tickets, tmp_path):
    audit = ["audit", tickets / "ordinary.csv", "--shortcut", "column:footer", "--input", "message"]
    cli(*audit, code=0)
    cli(*train, "--learning-rate", "1e30", code=1)
    cli("audit", tmp_path / "missing.csv", code=2)
    cli(*audit, "--no-such-flag", code=2)
    cli(*audit, "--check", code=3)


def test_each_method_starts_training_by_its_name_and_control_c_exits_130(cli, train, tmp_path):
    def press_control_c(*_):
        raise KeyboardInterrupt

    # No other test has this seed, so no baseline is in the cache and each run reaches an update.
    with register_optimizer_step_pre_hook(press_control_c):
        cli(*train, "--method", "unknown", code=2)
        for method in RELEASED["names"]["methods"].split():
            cli(*train, "--method", method, "--seed", 130, "--out", tmp_path / method, code=130)


@pytest.mark.parametrize("modality", ["text", "picture"])
def test_each_kind_of_shortcut_keeps_its_name_and_options(modality, tickets, text_model, image_model, tmp_path):
    if modality == "text":
        rows = pd.read_csv(tickets / "ordinary.csv")[:90]
        rows.join(pd.get_dummies(rows["label"], dtype=float)).to_csv(tmp_path / "given.csv", index=False)
        options = {"inputs": ["message", "footer"], "model": text_model}
    else:
        rows = toys.pictures(60).assign(label=lambda rows: rows["objects"].str[0])[["image", "label"]]
        options = {"texture_model": image_model}
    specs = RELEASED["names"][f"{modality}_shortcuts"].split()
    specs = [spec.replace("PATH", str(tmp_path / "given.csv")) for spec in specs]
    results = unshortcut.audit(rows, shortcuts=specs, device="cpu", **options)
    assert sorted(each.name for each in results.shortcuts) == sorted(specs)


def test_the_source_still_spells_each_warning_code():
    """Most need a rare outcome. `test_released_json.py` raises those whose spelling would prove nothing."""
    sources = (path.read_text(encoding="utf-8") for path in Path(unshortcut.__file__).parent.rglob("*.py"))
    spelled = {node.value for each in sources for node in ast.walk(ast.parse(each)) if isinstance(node, ast.Constant)}
    assert set(RELEASED["warnings"]["spelled"].split()) - spelled == set()


def test_every_flag_is_used_by_some_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.rglob("test_*.py"))
    flags = set(re.findall(r"--[\w-]+", " ".join(word for each in commands().values() for word in usage(each))))
    assert {flag for flag in flags if f'"{flag}"' not in tests} == set()
