"""Caption scores, objects, and captioners."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import sacrebleu
import torch
import toys
from transformers import ResNetConfig, ResNetModel

import unshortcut
from unshortcut.data.captions import Objects
from unshortcut.generation.captions.rows import Swapper
from unshortcut.metrics.captions import bleu4, bleu_counts, cider_d, rouge_l

pytestmark = pytest.mark.slow

OBJECTS = Objects(
    {"person": ["man", "baby", "child"], "dog": ["puppy"], "hot dog": [], "elephant": [], "train": [], "bus": []}
    | {"knife": [], "skis": ["ski"]}
)
REFERENCES = pd.DataFrame(
    {
        "image_id": [1, 2, 3],
        "captions": [["A man walks his dog."], ["A bus.", "A red bus"], ["Food on a plate"]],
        "objects": [["person"], ["bus", "person"], ["hot dog"]],
    }
)
WRITTEN = pd.DataFrame({"image_id": ["3", "1", "2"], "caption": ["a dog and a dog", "two men and a puppy", "a bus"]})


def test_bleu_agrees_with_sacrebleu():
    rng = np.random.default_rng(0)
    captions, *references = (
        [rng.choice(list("abcd"), rng.integers(4, 12 + n)).tolist() for _ in range(50)] for n in range(4)
    )
    ours = bleu4(np.sum(list(map(bleu_counts, captions, zip(*references, strict=True))), axis=0))
    joined = [list(map(" ".join, each)) for each in (captions, *references)]
    assert ours == pytest.approx(sacrebleu.corpus_bleu(joined[0], joined[1:], tokenize="none").score / 100)


def test_rouge_and_cider_in_closed_form():
    assert rouge_l("abxd", ["abcde", "z"]) == pytest.approx(2.44 * 0.75 * 0.6 / (0.6 + 1.44 * 0.75))
    # A copy scores 10. Half of "efgh" has cosines of √(2/4) for words and √(1/3) for pairs, and is two words short.
    expected = [10, 10 / 4 * (0.5**0.5 + (1 / 3) ** 0.5) * np.exp(-4 / 72), 0]
    np.testing.assert_allclose(cider_d(["abcd", "ef", ""], [["abcd"], ["efgh"], ["ijkl"]]), expected)


@pytest.mark.parametrize(("suffix", "tolerance"), [("_ptb", 0.001), ("", 0.005)])
def test_scores_match_the_coco_evaluation(public_data, suffix, tolerance):
    rows = pd.read_json(public_data / "caption_scores" / "captions.jsonl.gz", lines=True)
    written, references = rows[["image_id"]].assign(caption=rows[f"hypothesis{suffix}"]), rows[f"references{suffix}"]
    scores = unshortcut.captioner.score(written, references=rows[["image_id"]].assign(captions=references)).scores
    ours = [scores[name].value for name in ("cider", "bleu4", "rouge_l")]
    np.testing.assert_allclose(ours, [0.59979, 0.19083, 0.39625], atol=tolerance)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("Two hot dogs and a hot-dog", ["hot dog", "hot dog"]),
        ("It is hot. Dogs and PUPPIES sleep", ["dog", "dog"]),
        ("A baby elephant, a baby, children", ["elephant", "person", "person"]),
        ("Buses by the train tracks", ["bus"]),
        ("The man's knives and skis; a dogma", ["person", "knife", "skis"]),
    ],
)
def test_objects_are_found_by_whole_words(text, named):
    assert [mention.object for mention in OBJECTS.mentions(text)] == named


def test_a_swap_names_one_absent_object_in_the_right_number():
    captions = ["A dog sits.", "An elephant sits.", "Two dogs sit.", "Two elephants sit.", "A bus."] * 2
    swapper = Swapper(captions, OBJECTS)
    rng = np.random.default_rng(0)
    assert swapper.swap("A dog sits.", {"dog", "bus"}, rng) == "an elephant sits."
    assert swapper.swap("Two puppies sit.", {"dog"}, rng) == "Two elephants sit."
    assert swapper.swap("Nothing here.", {"dog"}, rng) is None


def test_chair_and_recall_by_counting(cli, tmp_path):
    REFERENCES.to_parquet(tmp_path / "references.parquet")
    WRITTEN.to_csv(tmp_path / "a.csv")
    WRITTEN.assign(caption="a man").to_csv(tmp_path / "b.csv")
    (tmp_path / "objects.txt").write_text("person, man\ndog,  puppy \nhot dog\nbus\n")
    files = ["--references", tmp_path / "references.parquet", "--objects", tmp_path / "objects.txt"]
    results = cli("captioner", "score", tmp_path / "a.csv", tmp_path / "b.csv", *files, "--json")
    values = [results["scores"][name]["value"] for name in ("chair_s", "chair_i", "object_recall", "length")]
    assert values == pytest.approx([1 / 3, 2 / 5, 3 / 5, 4])
    assert results["systems"]["b"]["chair_i"]["gain"]["value"] == pytest.approx(1 / 3 - 2 / 5)


@pytest.mark.parametrize(("pictures", "cider", "warned"), [(1, 0, True), (99, 10, True), (100, 10, False)])
def test_cider_on_few_pictures_is_warned_of(pictures, cider, warned):
    copies = pd.DataFrame({"image_id": range(pictures), "caption": [f"a{n} b{n} c{n} d{n}" for n in range(pictures)]})
    results = unshortcut.captioner.score(copies, references=copies)
    assert results.scores["cider"].value == pytest.approx(cider)
    assert ("few_pictures" in [caveat.code for caveat in results.verdict.warnings]) == warned


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (WRITTEN.assign(image_id=[1, 2, 9]), "no references for the picture '9'"),
        (WRITTEN.assign(image_id=[1, 2, 2]), "has a second caption"),
        (WRITTEN.drop(columns="caption"), "has no column 'caption'"),
    ],
)
def test_captions_that_cannot_be_joined_are_refused(written, cause):
    with pytest.raises(unshortcut.InputError, match=cause):
        unshortcut.captioner.score(written, references=REFERENCES)


def test_the_report_marks_invented_objects_and_shows_markup_as_text(browser, tmp_path):
    references = toys.pictures(4).assign(objects=[["apple"], ["apple"], ["apple"], ["frog"]], captions="x")
    written = references[["image_id"]].assign(caption="two Frogs <script>alert(1)</script>")
    unshortcut.captioner.score({"<b>": written}, references=references, out=tmp_path)
    page = browser.new_page(viewport={"width": 360, "height": 740})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".row mark").all_inner_texts() == ["Frogs"] * 3
    assert (page.locator("script, .row b").count(), page.locator(".row img").count()) == (0, 4)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.fixture(scope="module")
def small(image_model, tmp_path_factory):
    """A backbone of one stage: deeper untrained ones barely tell the colours apart."""
    backbone = shutil.copytree(image_model, tmp_path_factory.mktemp("backbone"), dirs_exist_ok=True)
    torch.manual_seed(0)
    ResNetModel(ResNetConfig(embedding_size=16, hidden_sizes=[16], depths=[1], layer_type="basic")).save_pretrained(
        backbone
    )
    return {"model": backbone, "width": 32, "layers": 1, "batch_size": 32, "learning_rate": 5e-3, "device": "cpu"}


def test_an_explicit_captioner_writes_either_kind_and_its_critic_looks_at_the_picture(small, tmp_path):
    results = unshortcut.captioner.train(
        toys.pictures(300), valid=toys.pictures(60, 1), out=tmp_path, epochs=12, estimator="gumbel", **small
    )
    assert results.captions == {"faithful": 300, "hallucinated": 300}
    assert results.critics["image_and_text"].value > 0.95 > 0.75 > results.critics["text_only"].value
    assert (results.scores["chair_i"].value, results.scores["object_recall"].value) == (0, 1)

    run, rows = unshortcut.load(tmp_path), toys.pictures(30, 2)
    written = {kind: run.predict(rows[["image_id", "image"]], treatment=kind) for kind in (None, "hallucinated")}
    systems = unshortcut.captioner.score({str(k): v for k, v in written.items()}, references=rows).systems
    assert systems["None"]["chair_s"].value == 0
    assert systems["hallucinated"]["chair_s"].value > 0.8


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--method", "implicit", "--negatives", "mistakes"],
        ["--estimator", "gumbel"],
    ],
)
def test_cocos_files_train_and_a_folder_is_captioned_and_scored(cli, image_model, tmp_path, flags):
    rows, folder = toys.pictures(40), tmp_path / "pictures"
    folder.mkdir()
    for row in rows.itertuples():
        (folder / f"COCO_{row.image_id:06}.png").write_bytes(row.image)
    images = [{"id": number, "file_name": f"COCO_{number:06}.png"} for number in rows["image_id"]]
    captions = [{"image_id": row.image_id, "caption": row.captions[0]} for row in rows.itertuples()]
    instances = [{"image_id": row.image_id, "category_id": row.objects[0][0]} for row in rows.itertuples()]
    categories = [{"id": name[0], "name": name} for name in toys.COLOURS]
    files = [tmp_path / "captions.json", tmp_path / "instances.json"]
    for file, annotations in zip(files, (captions, instances), strict=True):
        file.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))

    quick = ["--model", image_model, "--width", 32, "--max-steps", 4, "--out", tmp_path / "run"]
    trained = cli("captioner", "train", *files, "--images", folder, *flags, *quick, "--json")
    assert (trained["captions"]["hallucinated"] > 0) == bool(flags)
    if "--estimator" not in flags:
        assert (
            cli("captioner", "train", *files, "--images", folder, *quick, "--json")["captions"] == trained["captions"]
        )
    cli("predict", tmp_path / "run", folder, "--out", tmp_path / "written.csv")
    references = ["--references", files[0], "--references", files[1]]
    assert cli("captioner", "score", tmp_path / "written.csv", *references, "--json")["images"] == 40


def test_a_captioner_that_cannot_get_hallucinations_is_refused(small, tmp_path):
    with pytest.raises(unshortcut.InputError, match="needs hallucinated captions"):
        unshortcut.captioner.train(toys.pictures(9), method="explicit", negatives=None, out=tmp_path / "run", **small)
    with pytest.raises(unshortcut.InputError, match="names a known object"):
        unshortcut.captioner.train(
            toys.pictures(9).drop(columns="objects"), method="mle", out=tmp_path / "run", **small
        )
    assert not (tmp_path / "run").exists()
