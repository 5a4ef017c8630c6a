"""Choosing among a captioner's beams by a detector of objects."""

import shutil

import numpy as np
import pytest
import torch
import toys
from released import FORMAT_1
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import unshortcut
from unshortcut.data.captions import Objects
from unshortcut.generation.captions import critics as detecting
from unshortcut.generation.captions.critics import Detector
from unshortcut.generation.captions.model import Captioner
from unshortcut.generation.decoding import Decoding, write, write_beams
from unshortcut.models.encoded import Features

OBJECTS = Objects({"dog": ["puppy"], "frisbee": []})


def test_the_detector_is_scikit_learns_logistic_regression_and_survives_saving(tmp_path):
    features = np.random.default_rng(0).normal(3, 2, (2000, 10, 4)).astype(np.float16)
    has_dog = features[:, 1:, 0].max(axis=1) > 6
    Detector.fit(features, [{"dog"} if each else set() for each in has_dog], OBJECTS).save(tmp_path / "detector")
    ours, pooled = Detector.load(tmp_path / "detector"), detecting._pooled(features)
    theirs = make_pipeline(StandardScaler(), LogisticRegression(C=1 / (2 * detecting._PENALTY))).fit(pooled, has_dog)
    np.testing.assert_allclose(ours.chances(features)[:, 0], theirs.predict_proba(pooled)[:, 1], atol=2e-3)
    assert ours.chances(features)[:, 1].max() < 0.01
    assert ours.vocabulary.digest == OBJECTS.digest


@pytest.mark.parametrize(
    ("logits", "chosen"),
    [([5, 5], "a dog with a frisbee"), ([5, -5], "a puppy"), ([-5, -5], "a lawn"), ([0, -0.1], "a dog with a frisbee")],
)
def test_a_less_likely_beam_wins_if_its_objects_are_clearly_truer(logits, chosen):
    detector = Detector(OBJECTS, np.zeros((3, 2)), np.array(logits))
    beams, scores = ["a dog with a frisbee", "a lawn", "a puppy"], np.array([[-1, -1.05, -1.1]])
    assert detector.best(np.zeros((1, 10, 1)), [beams], scores) == [chosen]


def test_the_first_beam_is_the_usual_caption():
    captioner, cpu = Captioner.load(FORMAT_1 / "captioner" / "model"), torch.device("cpu")
    features = Features(np.random.default_rng(0).normal(size=(6, 10, captioner.projection.in_features)))
    texts, scores = write_beams(captioner, features, np.arange(6) % 2, 3, cpu)
    assert [each[0] for each in texts] == write(captioner, features, np.arange(6) % 2, Decoding(3), cpu)
    assert scores.shape == (6, 3)
    assert (np.diff(scores) <= 0).all()


def test_a_new_run_reranks_and_a_finished_one_changes_only_when_told(cli, tmp_path, monkeypatch):
    toys.pictures(20).to_parquet(data := tmp_path / "pictures.parquet")
    small = ["--model", FORMAT_1 / "captioner" / "backbone", "--width", 32, "--layers", 1, "--max-steps", 1]
    command = ["captioner", "train", data, *small, "--method", "mle", "--no-negatives", "--out", tmp_path / "run"]
    monkeypatch.setattr(Detector, "best", lambda _, features, *__: ["chosen"] * len(features))

    def reranks(*flags):
        told = cli(*command, *flags, "--json")["settings"]["rerank"]
        assert (unshortcut.predict(tmp_path / "run", toys.pictures(1)[["image"]])["caption"][0] == "chosen") == told
        return told

    assert [reranks(), reranks("--no-rerank")] == [True, False]
    assert [reranks(), reranks("--rerank")] == [False, True]
    shutil.rmtree(tmp_path / "run")
    toys.pictures(20).drop(columns="objects").to_parquet(data)
    assert "--rerank needs objects" in cli(*command, "--rerank", code=2)
