"""Other people's models give what plain transformers or peft gives, one row at a time."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from peft import LoraConfig, get_peft_model
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoModelForImageClassification, AutoModelForSequenceClassification, AutoTokenizer

import unshortcut
from unshortcut.core.settings import ModelChoice
from unshortcut.data.chats import turns_of_transcript
from unshortcut.data.choices import Choices
from unshortcut.data.pictures import Picture
from unshortcut.models import classifier, new_classifier, outside_classifier, saved_classifier
from unshortcut.models.choices import ChoiceScorer
from unshortcut.runs import cache
from unshortcut.tasks.inputs import Pictures, Text

CPU = torch.device("cpu")
TEXTS = ["a cat", "a dog naps in the barn", "the hen is gone"]
TEMPLATE = "{% for m in messages %}[{{ m.role[0] }}]{{ m.content }}{{ eos_token }}{% endfor %}"


def one_at_a_time(network, folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        return torch.cat([network.eval()(**tokenizer(text, return_tensors="pt")).logits for text in TEXTS]).float()


def adapted(tmp_path, kind, *, dtype=torch.float32, task="SEQ_CLS"):
    """A base model, an adapter alone in its folder, and the logits that peft gives for them."""
    base = (toys.save_decoder if kind == "llama" else toys.save_model)(tmp_path / "base", kind)
    if dtype != torch.float32:
        toys.edit_json(base / "config.json", dtype=str(dtype).removeprefix("torch."))
    torch.manual_seed(0)
    network = AutoModelForSequenceClassification.from_pretrained(base, num_labels=3, ignore_mismatched_sizes=True)
    targets = ["k_proj", "v_proj"] if kind == "llama" else ["key", "value"]
    network = get_peft_model(network, LoraConfig(task_type=task, r=2, target_modules=targets))
    for parameter in network.parameters():
        if parameter.requires_grad:
            parameter.data.normal_(std=0.3)
    network.save_pretrained(tmp_path / "adapter")
    return base, tmp_path / "adapter", one_at_a_time(network, base).numpy()


@pytest.mark.parametrize("kind", ["roberta", "llama"])
@pytest.mark.parametrize("is_beside_its_base", [False, True])
def test_an_adapter_gives_the_logits_of_peft(tmp_path, kind, is_beside_its_base):
    base, adapter, expected = adapted(tmp_path, kind)
    if is_beside_its_base:
        shutil.copytree(base, adapter, dirs_exist_ok=True)
    model = outside_classifier(str(adapter), Text())
    assert not model.untrained
    np.testing.assert_allclose(model.logits([TEXTS], CPU), expected, atol=1e-4)


def test_an_adapter_in_half_precision_is_not_passed_over(tmp_path):
    _, adapter, expected = adapted(tmp_path, "roberta", dtype=torch.float16)
    model = outside_classifier(str(adapter), Text())
    assert model.network.dtype == torch.float16
    np.testing.assert_allclose(model.logits([TEXTS], CPU), expected, atol=0.02)


@pytest.mark.parametrize("classes", [["LABEL_0", "LABEL_1", "LABEL_2"], ["LABEL_0", "LABEL_1"]])
def test_an_adapter_is_a_start_for_training_and_is_saved_as_a_plain_model(tmp_path, classes):
    _, adapter, expected = adapted(tmp_path, "roberta")
    model = new_classifier(ModelChoice(name=str(adapter)), Text(), classes, seed=0)
    assert all(parameter.requires_grad for parameter in model.network.parameters())
    model.save(tmp_path / "saved")
    shutil.rmtree(tmp_path / "base")
    plain = AutoModelForSequenceClassification.from_pretrained(tmp_path / "saved")
    np.testing.assert_allclose(one_at_a_time(plain, tmp_path / "saved"), expected[:, : len(classes)], atol=1e-4)


@pytest.mark.parametrize("is_beside_its_base", [False, True])
def test_an_adapter_without_a_head_is_no_trained_classifier(tmp_path, is_beside_its_base):
    base, adapter, _ = adapted(tmp_path, "roberta", task=None)
    AutoModelForSequenceClassification.from_pretrained(base).roberta.save_pretrained(base)
    if is_beside_its_base:
        shutil.copytree(base, adapter, dirs_exist_ok=True)
    assert outside_classifier(str(adapter), Text()).untrained


def test_an_adapter_for_other_layers_is_refused(tmp_path):
    _, adapter, _ = adapted(tmp_path, "roberta")
    toys.edit_json(adapter / "adapter_config.json", target_modules=["query"])
    with pytest.raises(unshortcut.InputError, match="query"):
        outside_classifier(str(adapter), Text())


def test_a_pickled_adapter_needs_trust(tmp_path):
    _, adapter, _ = adapted(tmp_path, "roberta")
    torch.save(load_file(adapter / "adapter_model.safetensors"), adapter / "adapter_model.bin")
    (adapter / "adapter_model.safetensors").unlink()
    with pytest.raises(unshortcut.InputError, match="--trust-model"):
        outside_classifier(str(adapter), Text())


def test_a_model_keeps_its_precision_unless_it_is_trained(tmp_path):
    folder = toys.save_decoder(tmp_path, "llama")
    half = AutoModelForSequenceClassification.from_pretrained(folder, dtype=torch.bfloat16)
    half.save_pretrained(folder)
    model = outside_classifier(str(folder), Text())
    assert model.network.dtype == torch.bfloat16
    np.testing.assert_allclose(model.logits([TEXTS], CPU), one_at_a_time(half, folder), atol=1e-6)
    assert new_classifier(ModelChoice(name=str(folder)), Text(), ["a", "b"], seed=0).network.dtype == torch.float32


def test_pictures_reach_a_model_in_its_precision(image_model, tmp_path):
    folder = shutil.copytree(image_model, tmp_path / "model")
    AutoModelForImageClassification.from_pretrained(image_model, dtype=torch.bfloat16).save_pretrained(folder)
    pictures = [Picture(colour, tmp_path / f"{colour}.png") for colour in ("red", "blue")]
    for picture in pictures:
        Image.new("RGB", (16, 16), picture.name).save(picture.place)
    half, full = outside_classifier(str(folder), Pictures()), saved_classifier(folder, Pictures())
    assert half.network.dtype == torch.bfloat16
    np.testing.assert_allclose(half.logits([pictures], CPU), full.logits([pictures], CPU), atol=0.05)


def test_logits_are_kept_until_the_files_change_and_no_weights_are_hashed(tmp_path, monkeypatch):
    folder, digest = toys.save_decoder(tmp_path, "llama"), cache.digest

    def without_arrays(*parts):
        assert not any(isinstance(part, np.ndarray) for part in parts)
        return digest(*parts)

    monkeypatch.setattr(cache, "digest", without_arrays)
    first = outside_classifier(str(folder), Text()).logits([TEXTS], CPU)
    with monkeypatch.context() as cached:
        cached.setattr(classifier, "predict_logits", lambda *_: pytest.fail("computed again"))
        assert (outside_classifier(str(folder), Text()).logits([TEXTS], CPU) == first).all()
    network = AutoModelForSequenceClassification.from_pretrained(folder)
    network.score.weight.data = -network.score.weight.data
    network.save_pretrained(folder)
    np.testing.assert_allclose(outside_classifier(str(folder), Text()).logits([TEXTS], CPU), -first, atol=1e-6)


def reward_model(folder, template=TEMPLATE, **tokens):
    tokenizer = AutoTokenizer.from_pretrained(toys.save_decoder(folder, "llama", num_labels=1), **tokens)
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    return folder


def plain_score(folder, *texts):
    messages = [{"role": ["user", "assistant"][at % 2], "content": text} for at, text in enumerate(texts)]
    tokens = AutoTokenizer.from_pretrained(folder).apply_chat_template(messages, return_tensors="pt")
    return AutoModelForSequenceClassification.from_pretrained(folder)(input_ids=tokens["input_ids"]).logits.item()


def scores(folder, prompt, answers):
    scorer = ChoiceScorer(ModelChoice(name=str(folder)), only_asked=True)
    return scorer.logits([[prompt], [Choices(answers)]], CPU)[0]


@pytest.mark.parametrize("of_tokenizer", [None, toys.END])
@pytest.mark.parametrize("of_config", [None, 0, 5, -1])
def test_a_reward_model_is_read_at_the_token_that_its_own_config_gives(tmp_path, of_config, of_tokenizer):
    folder = reward_model(tmp_path, pad_token=of_tokenizer)
    toys.edit_json(folder / "config.json", pad_token_id=of_config)
    expected = [plain_score(folder, "a cat", answer) for answer in TEXTS]
    np.testing.assert_allclose(scores(folder, "a cat", TEXTS), expected, atol=1e-5)


def test_a_conversation_that_the_template_refuses_is_named(tmp_path):
    strict = "{% if messages[0].role == 'system' %}{{ raise_exception('no system turns') }}{% endif %}"
    rows = [
        {"prompt": [{"role": "user", "content": f"cat {n}"}], "chosen": "is here", "rejected": "is gone"}
        for n in range(40)
    ]
    rows[17]["prompt"].insert(0, {"role": "system", "content": "Be brief"})
    with pytest.raises(unshortcut.InputError, match=r"row 17\b.*Be brief.*no system turns"):
        unshortcut.evaluate(reward_model(tmp_path, strict + TEMPLATE), rows)


@pytest.mark.parametrize(
    ("prompt", "answer", "texts"),
    [
        ("\n\nHuman: a\n\nAssistant: b\n\nHuman: c\n\nAssistant:", " d", ["a", "b", "c", "d"]),
        ("Human: a\n\nAssistant:", "b\n\nHuman: c\n\nAssistant: d", ["a", "b", "c", "d"]),
        ("Human: a", "b", ["a", "b"]),
        ("Human: a", "Assistant: b", ["a", "b"]),
        ("", "\n\nHuman: a\n\nAssistant: b", ["a", "b"]),
        ("Human: a\n\nAssistant: b\n\nAssistant:", "c", ["a", "b\n\nc"]),
        ("Human: a\n\nAssistant:", "", ["a", ""]),
    ],
)
def test_a_transcript_is_divided_into_turns(prompt, answer, texts):
    expected = [{"role": ["user", "assistant"][at % 2], "content": text} for at, text in enumerate(texts)]
    assert turns_of_transcript(prompt, answer) == expected


def test_a_prompt_that_only_mentions_a_speaker_is_no_transcript():
    assert turns_of_transcript("Go on with this:\n\nHuman: a\n\nAssistant:", "Human: b") is None


def test_a_chat_model_learns_transcripts_as_turns_and_its_saved_call_gives_its_scores(tmp_path):
    def transcript(n, answer):
        return f"\n\nHuman: {'a cat ' * n}{n}\n\nAssistant: is here\n\nHuman: a dog\n\nAssistant: {answer}"

    rows = [{"chosen": transcript(n, "is gone" + "!" * (n % 3)), "rejected": transcript(n, "naps")} for n in range(60)]
    quick = {"max_steps": 2, "baseline": False, "device": "cpu"}
    unshortcut.train(rows, shortcuts="length", model=reward_model(tmp_path / "start"), out=tmp_path / "run", **quick)
    folder = tmp_path / "run" / "model"
    network = AutoModelForSequenceClassification.from_pretrained(folder)
    for n in (1, 59):
        texts = [f"{'a cat ' * n}{n}", "is here", "a dog", "naps"]
        *prompt, answer = [{"role": ["user", "assistant"][at % 2], "content": text} for at, text in enumerate(texts)]
        names = {"tokenizer": AutoTokenizer.from_pretrained(folder), "prompt": prompt, "answer": answer}
        tokens = torch.tensor([eval(network.config.call_the_tokenizer_as, names)["input_ids"]])
        ours = unshortcut.predict(tmp_path / "run", pd.DataFrame([rows[n]]))["score_rejected"].item()
        assert ours == pytest.approx(network(tokens).logits.item(), abs=1e-4)


def test_a_stored_run_that_learned_transcripts_as_one_message_is_asked_that_way(tmp_path):
    folder, prompt = reward_model(tmp_path), "Human: a\n\nAssistant:"
    toys.edit_json(folder / "config.json", call_the_tokenizer_as="tokenizer.apply_chat_template([*prompt, answer])")
    assert scores(folder, prompt, ["b", "c"])[0] == pytest.approx(plain_score(folder, prompt, "b"), abs=1e-5)
