"""What we assume of transformers' models and tokenizers, against what transformers itself gives."""

import json
import shutil
import sys

import kernels
import numpy as np
import pytest
import sentencepiece
import torch
import toys
import transformers
from tokenizers import processors
from torch.nn.functional import adaptive_avg_pool2d, layer_norm
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline
from transformers.integrations import hub_kernels
from transformers.models.vit.image_processing_pil_vit import ViTImageProcessorPil

import unshortcut
from unshortcut.core import context
from unshortcut.core.options import DataOptions
from unshortcut.core.settings import ModelChoice, Schedule
from unshortcut.generation.objectives import TextCritic
from unshortcut.generation.texts.model import TextGenerator
from unshortcut.generation.texts.readers import load_reader, teach
from unshortcut.generation.training import row_losses
from unshortcut.models import features, new_classifier, saved_classifier
from unshortcut.models.text import load_tokenizer
from unshortcut.tasks.inputs import Pictures, Text
from unshortcut.tasks.loading import load_examples
from unshortcut.training.fit import FitEnvironment

CPU = torch.device("cpu")
CLASSES = sorted(toys.ENDINGS)
NAMED = {"id2label": dict(enumerate(CLASSES))}
PAIRS = [["a cat", "a dog naps in the barn", "a hen"], ["the cat is gone", "the dog is here", "happy"]]


def fresh(folder, **choice):
    return new_classifier(ModelChoice(name=str(folder), **choice), Text(), CLASSES, seed=0)


def tokens_of(classifier, *texts):
    return classifier.encode([[text] for text in texts], CPU).batch(np.arange(1))["input_ids"][0].tolist()


def plain_logits(folder, inputs):
    """One row at a time, so with no padding."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    network = AutoModelForSequenceClassification.from_pretrained(folder, use_kernels=False)
    rows = [network(**tokenizer(*row, return_tensors="pt")).logits for row in zip(*inputs, strict=True)]
    return torch.cat(rows).detach().numpy()


def taught(folder):
    reader, rows = (
        load_reader(folder, CLASSES),
        load_examples(toys.pairs(24), DataOptions(inputs=["premise", "hypothesis"])),
    )
    teach(reader, rows, rows, Schedule(epochs=1, learning_rate=1e-3, max_steps=2), FitEnvironment(device=CPU))
    return reader


class KernelFetchedError(BaseException):
    """Not an Exception, which transformers would catch."""


@pytest.fixture
def on_cuda(monkeypatch):
    """transformers believes that every network is on a GPU, and asking the hub for a kernel raises."""

    def fetch(*_, **__):
        raise KernelFetchedError

    monkeypatch.setattr(hub_kernels, "get_device_type", lambda *_: "cuda")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device=None: (9, 0))
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(hub_kernels, "get_kernel_hub", fetch)
    for repository in (kernels.LayerRepository, kernels.FuncRepository):
        monkeypatch.setattr(repository, "load", fetch)


def test_no_network_of_ours_fetches_kernels_on_a_gpu(tmp_path, on_cuda):
    llama, bart = toys.save_decoder(tmp_path / "llama", "llama"), toys.save_model(tmp_path / "bart", "bart")
    with pytest.raises(KernelFetchedError):
        AutoModelForSequenceClassification.from_pretrained(llama).train()
    classifiers = fresh(llama), fresh(llama, from_scratch=True), saved_classifier(llama, Text()), taught(llama)
    for each in (*classifiers, TextGenerator.load(bart)):
        assert not each.network.train().eval().use_kernels


@pytest.mark.parametrize("from_scratch", [False, True])
@pytest.mark.parametrize(
    ("kind", "asked"),
    [
        ("llama", {"attn_implementation": "kernels-community/flash-attn2"}),
        ("gemma3", {"attn_implementation": {"text_config": "kernels-community/flash-attn2"}}),
        ("llama", {"experts_implementation": "sonicmoe"}),
        ("llama", {"quantization_config": {"quant_method": "fp8"}}),
    ],
)
def test_a_config_that_asks_for_kernels_needs_trust(tmp_path, on_cuda, kind, asked, from_scratch):
    toys.edit_json(toys.save_decoder(tmp_path, kind) / "config.json", **asked)
    with pytest.raises(unshortcut.InputError, match=r"fetch code .* --trust-model"):
        fresh(tmp_path, from_scratch=from_scratch)
    if "attn_implementation" in asked:
        with pytest.raises(KernelFetchedError), context.holding(context.trusts_models, True):
            fresh(tmp_path, from_scratch=from_scratch)


@pytest.mark.parametrize("use_kernels", [False, True])
def test_the_trainer_leaves_the_users_choice_of_kernels(tmp_path, use_kernels):
    network = AutoModelForSequenceClassification.from_pretrained(
        toys.save_decoder(tmp_path, "llama"), use_kernels=use_kernels
    )
    arguments = transformers.TrainingArguments(str(tmp_path), max_steps=1, use_cpu=True, save_strategy="no")
    unshortcut.Trainer(network, arguments, train_dataset=[{"input_ids": [5, 6], "labels": 0}]).train()
    assert network.use_kernels == use_kernels


@pytest.mark.parametrize("kind", ["gpt2", "gpt_neox"])
def test_a_decoder_is_trained_and_exported_with_a_separator(tmp_path, kind):
    own = AutoTokenizer.from_pretrained(toys.save_decoder(tmp_path / "start", kind))
    first, second = own.encode("a cat"), own.encode("is gone")
    assert own.encode("a cat", "is gone") == first + second
    classifier = fresh(tmp_path / "start")
    classifier.save(tmp_path / "saved")
    exported = pipeline("text-classification", str(tmp_path / "saved"), device="cpu")

    seen = exported.preprocess({"text": "a cat", "text_pair": "is gone"})["input_ids"][0].tolist()
    assert tokens_of(classifier, "a cat", "is gone") == seen == [*first, own.eos_token_id, *second]
    assert tokens_of(classifier, "a cat") == first
    np.testing.assert_allclose(classifier.logits(PAIRS, CPU), plain_logits(tmp_path / "saved", PAIRS), atol=1e-5)


@pytest.mark.parametrize(
    ("pair", "expected"),
    [("<s> $A $B <unk>", "<s> cat </s> dog <unk>"), ("<s> $A <s> $B <unk>", "<s> cat <s> dog <unk>")],
)
def test_a_tokenizer_keeps_the_marks_that_it_has(tmp_path, pair, expected):
    own = AutoTokenizer.from_pretrained(toys.save_model(tmp_path, "roberta"))
    marks = [("<s>", 0), ("<unk>", 3)]
    own.backend_tokenizer.post_processor = processors.TemplateProcessing("<s> $A <unk>", pair, marks)
    own.save_pretrained(tmp_path)
    classifier = fresh(tmp_path)
    assert own.convert_ids_to_tokens(tokens_of(classifier, "cat", "dog")) == expected.split()
    assert own.convert_ids_to_tokens(tokens_of(classifier, "cat")) == ["<s>", "cat", "<unk>"]


def test_a_critic_gets_a_separator_only_if_it_is_trained_here(tmp_path):
    new, trained = taught(toys.save_decoder(tmp_path / "new")), taught(toys.save_decoder(tmp_path / "old", **NAMED))
    new.save(tmp_path / "critic")
    own = AutoTokenizer.from_pretrained(tmp_path / "new")
    for reader, text in ((load_reader(tmp_path / "critic", CLASSES), f"a{toys.END}cat"), (trained, "acat")):
        assert own.decode(tokens_of(reader, "a", "cat")) == text


def test_both_models_of_a_run_get_a_separator(tmp_path):
    options = {"shortcuts": "length", "model": toys.save_decoder(tmp_path / "gpt2"), "max_steps": 2, "device": "cpu"}
    rows, run = toys.pairs(150).drop(columns="note"), tmp_path / "run"
    unshortcut.train(rows, out=run, **options)
    tokenizers = (AutoTokenizer.from_pretrained(run / each) for each in ("model", "models/baseline-seed0"))
    assert {each.decode(each.encode("a", "cat")) for each in tokenizers} == {f"a{toys.END}cat"}


@pytest.mark.parametrize("padding_side", ["left", "right"])
@pytest.mark.parametrize("kind", ["gpt2", "xlnet", "gemma3"])
def test_a_trained_classifier_gives_each_row_of_a_batch_its_own_logits(tmp_path, kind, padding_side):
    toys.save_decoder(tmp_path, kind, padding_side=padding_side)
    found = saved_classifier(tmp_path, Text()).logits(PAIRS, CPU)
    np.testing.assert_allclose(found, plain_logits(tmp_path, PAIRS), atol=1e-5)


def test_a_composite_config_limits_the_length(tmp_path):
    assert fresh(toys.save_decoder(tmp_path, "gemma3")).resolved_choice.max_length == 48


def test_a_generators_loss_for_a_row_does_not_depend_on_its_batch(tmp_path):
    toys.edit_json(toys.save_model(tmp_path, "bart") / "tokenizer_config.json", padding_side="left")
    generator = TextGenerator.new(ModelChoice(name=str(tmp_path)), CLASSES, PAIRS[1], seed=0)

    def losses(rows):
        return row_losses(generator, generator.triples(PAIRS[0][rows], np.arange(3)[rows], PAIRS[1][rows]), CPU, "")

    alone = np.concatenate([losses(slice(row, row + 1)) for row in range(3)])
    np.testing.assert_allclose(losses(slice(None)), alone, rtol=1e-5)


def test_a_decoder_is_refused_as_the_reader_of_soft_tokens(tmp_path):
    generator = TextGenerator.new(ModelChoice(name=str(toys.save_model(tmp_path / "bart", "bart"))), CLASSES, ["a"], 0)
    shutil.copytree(tmp_path / "bart", toys.save_decoder(tmp_path / "gpt2"), dirs_exist_ok=True, ignore=_but_tokenizer)
    with pytest.raises(unshortcut.InputError, match="cannot tell soft tokens from padding"):
        TextCritic(load_reader(tmp_path / "gpt2", CLASSES), generator, [], 1).check_reads_relaxed_samples("gpt2")


def _but_tokenizer(_, names):
    return [name for name in names if not name.startswith("tokenizer")]


def test_a_tokenizer_that_comes_only_as_a_sentencepiece_model_loads(tmp_path):
    marks = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3}
    marks |= {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(toys.pairs(50)["premise"]), model_prefix=tmp_path / "spm", vocab_size=30, **marks
    )
    transformers.DebertaV2Config().save_pretrained(tmp_path)
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "spm.model")).encode("a cat naps")
    assert load_tokenizer(str(tmp_path)).encode("a cat naps") == [1, *pieces, 2]


def test_a_missing_package_is_named_as_the_cause(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sacremoses", None)
    transformers.BioGptConfig().save_pretrained(tmp_path)
    with pytest.raises(unshortcut.InputError, match=r"needs a package that is not installed.*sacremoses"):
        load_tokenizer(str(tmp_path))


@pytest.mark.skipif(transformers.utils.is_timm_available(), reason="timm is installed")
def test_a_missing_timm_is_named_as_the_cause(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet18", "pretrained_cfg": {}}))
    with pytest.raises(unshortcut.InputError, match=r"needs a package that is not installed.*pip install timm"):
        new_classifier(ModelChoice(name=str(tmp_path)), Pictures(), CLASSES, seed=0)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (6, 6), (7, 7), (14, 5)])
def test_the_cells_of_a_grid_are_those_of_adaptive_pooling(shape):
    grid = torch.randn(2, 4, *shape)
    torch.testing.assert_close(features._cell_means(grid), adaptive_avg_pool2d(grid, 3))


def test_a_backbone_without_its_pooler_finds_its_features_in_the_cache(tmp_path, monkeypatch):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    network = transformers.ViTForImageClassification(transformers.ViTConfig(image_size=16, patch_size=4, **sizes))
    network.save_pretrained(tmp_path)
    processor = ViTImageProcessorPil(size={"height": 16, "width": 16})
    processor.save_pretrained(tmp_path)
    pictures = load_examples(toys.pictures(4)[["image"]].assign(label=list("abab")), DataOptions()).inputs[0]

    first = features.Backbone(tmp_path, None).features(pictures, CPU)
    images = [picture.open() for picture in pictures]
    states = network.vit.eval()(**processor(images, return_tensors="pt")).last_hidden_state
    cells = adaptive_avg_pool2d(states[:, 1:].mT.unflatten(2, (4, 4)), 3).flatten(2).mT
    np.testing.assert_allclose(first[:, 1:], layer_norm(cells, [8]).detach(), atol=5e-3)
    monkeypatch.setattr(features, "map_rows", lambda *_: pytest.fail("computed again"))
    torch.manual_seed(1)
    np.testing.assert_array_equal(features.Backbone(tmp_path, None).features(pictures, CPU), first)


@pytest.mark.parametrize(
    ("problem_type", "is_trained"),
    [(None, True), ("single_label_classification", True), ("multi_label_classification", False), ("regression", False)],
)
def test_only_a_softmax_head_counts_as_trained(tmp_path, capsys, problem_type, is_trained):
    start = saved_classifier(toys.save_decoder(tmp_path, problem_type=problem_type, **NAMED), Text())
    reader = taught(tmp_path)
    assert torch.equal(reader.head.weight, start.head.weight) == is_trained
    assert ("scores each class on its own" in capsys.readouterr().err) != is_trained
    assert reader.config.problem_type == "single_label_classification"


@pytest.mark.parametrize("words", ["can't allocate memory", "not enough memory"])
def test_a_model_that_does_not_fit_in_memory_is_not_called_damaged(text_model, monkeypatch, words):
    def allocate(*_, **__):
        raise RuntimeError(f"DefaultCPUAllocator: {words}: you tried to allocate 32000000000 bytes.")

    monkeypatch.setattr(AutoModelForSequenceClassification, "from_pretrained", allocate)
    with pytest.raises(RuntimeError, match="DefaultCPUAllocator"):
        fresh(text_model)
