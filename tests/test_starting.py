"""Starting from a model that knows entailment, and judging against the free fix."""

import numpy as np
import pandas as pd
import pytest
import torch
import toys
import transformers

import unshortcut
from unshortcut import InputError
from unshortcut.core.options import DataOptions
from unshortcut.core.settings import Framing, ModelChoice
from unshortcut.edits.training import TrainingEdit
from unshortcut.evaluation.free_fix import best_at
from unshortcut.models import new_classifier, tiny
from unshortcut.models.deberta import share_position_terms
from unshortcut.models.entailment import best_framing
from unshortcut.tasks.inputs import Text
from unshortcut.tasks.loading import load_examples

CPU = torch.device("cpu")


@pytest.mark.parametrize("tokens", [1, 5, 40])
def test_debertas_shared_positions_give_the_same_logits_and_gradients(tokens):
    sizes = {"hidden_size": 16, "pooler_hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32}
    relative = {
        "relative_attention": True,
        "share_att_key": True,
        "pos_att_type": ["p2c", "c2p"],
        "position_buckets": 8,
    }
    config = transformers.DebertaV2Config(
        vocab_size=30, num_hidden_layers=2, initializer_range=0.5, **sizes, **relative
    )
    torch.manual_seed(0)
    network = transformers.DebertaV2ForSequenceClassification(config).eval()
    batch = {
        "input_ids": torch.randint(30, (3, tokens)),
        "attention_mask": (torch.arange(tokens) < torch.tensor([[40], [3], [1]])).long(),
    }

    def outputs():
        logits = network(**batch).logits
        return logits, torch.autograd.grad(logits.square().sum(), network.deberta.encoder.rel_embeddings.weight)

    plain = outputs()
    share_position_terms(network)
    torch.testing.assert_close(outputs(), plain, atol=1e-4, rtol=1e-4)


@pytest.fixture(scope="module")
def knowing(tmp_path_factory):
    """It reads the label from the first word of its second text, and cannot where the two are swapped."""
    folder, rng = tmp_path_factory.mktemp("knowing"), np.random.default_rng(0)
    words = dict(zip(toys.ENDINGS, ("here", "gone", "happy"), strict=True))
    labels = rng.choice(list(words), 900)
    rows = pd.DataFrame(
        {
            "premise": [
                " ".join(rng.choice(list(words.values()), 1)) + " " + " ".join(rng.choice(toys.WORDS[:12], 4))
                for _ in labels
            ],
            "hypothesis": [f"{words[each]} " + " ".join(rng.choice(toys.WORDS[:12], 4)) for each in labels],
            "label": labels,
        }
    )

    tiny.save_text_model(folder / "start", [*toys.WORDS, "this text is rude fine ."])
    options = {
        "shortcuts": "length",
        "method": "poe",
        "strength": 0,
        "baseline": False,
        "learning_rate": 3e-3,
        "epochs": 6,
    }
    unshortcut.train(rows, model=folder / "start", out=folder / "run", device="cpu", **options)
    claims = pd.DataFrame(
        {"claim": rows["hypothesis"], "evidence": rows["premise"], "label": np.where(labels == "entailment", "1", "0")}
    )
    return str(folder / "run" / "model"), claims


@pytest.mark.slow
def test_the_order_and_the_head_are_found_from_the_rows_and_travel_with_the_model(knowing, tmp_path):
    model, claims = knowing
    options = {"shortcuts": "length", "max_steps": 1, "learning_rate": 1e-9, "device": "cpu", "out": tmp_path / "run"}
    results = unshortcut.train(claims, model=model, **options)
    assert results.settings["model"]["framing"]["swapped"]
    assert results.tests["held_out"].models["baseline"].accuracy.value > 0.95
    served = transformers.pipeline("text-classification", tmp_path / "run" / "model", device="cpu")
    asked = [{"text": row.claim, "text_pair": row.evidence} for row in claims[:50].itertuples()]
    assert np.mean([each["label"] for each in served(asked)] == claims["label"][:50]) > 0.95
    assert unshortcut.train(claims, **options).settings == results.settings


@pytest.mark.slow
def test_labels_that_it_knows_nothing_of_get_no_framing(knowing):
    model, claims = knowing
    shuffled = load_examples(claims.assign(label=np.random.default_rng(1).permutation(claims["label"])), DataOptions())
    assert best_framing(ModelChoice(name=model), shuffled, CPU) is None


@pytest.mark.slow
def test_a_single_text_is_saved_with_its_hypothesis(knowing, tmp_path):
    framing = Framing(hypothesis="This text is rude.", weights=((1, 0, -1), (0, 2, 0)), biases=(0.5, 0))
    new_classifier(ModelChoice(name=knowing[0], framing=framing), Text(), ["fine", "rude"], 0).save(tmp_path)

    def logits(folder, *texts):
        tokens = transformers.AutoTokenizer.from_pretrained(folder)(*texts, return_tensors="pt")
        return transformers.AutoModelForSequenceClassification.from_pretrained(folder)(**tokens).logits[0]

    a, b, c = logits(knowing[0], "the cat is gone", framing.hypothesis)
    torch.testing.assert_close(
        logits(tmp_path, "the cat is gone"), torch.stack([a - c + 0.5, 2 * b]), atol=1e-4, rtol=0
    )


def test_the_free_fix_is_read_at_equal_accuracy():
    strengths = np.linspace(0, 1, 11)[:, None]
    kept, gained = np.tile(0.9 - 0.2 * strengths, 3), np.tile(0.6 + 0.1 * strengths, 3)
    score, strength = best_at(np.array([0.85, 0.95, 0.5]), kept, gained)
    np.testing.assert_allclose(score, [0.625, 0.6, 0.7])
    np.testing.assert_allclose(strength, [0.25, 0, 1])


@pytest.mark.slow
def test_predict_subtracts_as_the_curve_says(tickets, options, tmp_path):
    run, tests = tmp_path / "run", {name: tickets / f"{name}.csv" for name in ("ordinary", "shifted")}
    results = unshortcut.train(tickets / "train.csv", tests=tests, out=run, **options)
    (free,) = results.free_fix
    debiased = getattr(results.tests[free.test].models["debiased"], free.metric).value
    assert free.above.value == pytest.approx(debiased - free.score)
    rows = pd.read_csv(tickets / f"{free.test}.csv")
    for strength, _, score in free.curve[::5]:
        predicted = unshortcut.predict(run, rows, subtract=strength, device="cpu")["prediction"]
        assert (predicted == rows["label"]).mean() == pytest.approx(score)


@pytest.mark.slow
def test_a_lopsided_challenge_set_is_not_judged_by_accuracy(run, tickets):
    rows = pd.read_csv(tickets / "shifted.csv")
    lopsided = {"lopsided": rows[(rows["label"] == "billing") | (rows.index % 4 == 0)]}
    assert unshortcut.evaluate(run, None, challenges=lopsided).tests["lopsided"].metric == "balanced_accuracy"
    assert unshortcut.evaluate(run, None, challenges=lopsided, metric="auc").tests["lopsided"].measure_of_gain == "auc"
    with pytest.raises(InputError, match="does not suit"):
        unshortcut.evaluate(run, rows, metric="macro-f1")


def test_mismatch_sets_a_prompts_own_answers_against_foreign_ones():
    rows = pd.DataFrame(
        {
            "prompt": [f"Question {n}?" for n in range(200)],
            "chosen": [f"Good on {n}." for n in range(200)],
            "rejected": [f"Poor on {n}{'.' * (n % 7)}" for n in range(200)],
        }
    )
    data = load_examples(rows, DataOptions())
    taught, row = TrainingEdit.of("mismatch", data), data.frame.iloc[17][list(data.schema.inputs)].to_dict()
    made = [taught.edited(row, 1, np.random.default_rng(seed)).row["choices"] for seed in range(20)]
    assert {own for _, own in made} == set(row["choices"])
    assert not {foreign for foreign, _ in made} & set(row["choices"])

    def on_topic(rows):
        return [
            [float(f" {prompt[9:-1]}." in f"{text}.") * (1 + text.startswith("Good")) for text in own]
            for prompt, own in zip(rows["prompt"], rows["choices"], strict=True)
        ]

    def by_length(rows):
        return [list(map(len, own)) for own in rows["choices"]]

    assert [unshortcut.stress(judge, rows, edits="mismatch").failures() for judge in (on_topic, by_length)] == [
        [],
        ["mismatch was found"],
    ]
