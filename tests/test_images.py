import io
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
import toys
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoModelForImageClassification
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import unshortcut
from unshortcut.core.options import DataOptions
from unshortcut.data import limits, made_up
from unshortcut.data.pictures import Picture
from unshortcut.shortcuts.kinds.texture import BagNet
from unshortcut.tasks.loading import load_examples

pytestmark = pytest.mark.slow


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def digits():
    return made_up.tinted_digits(slice(500), agreement=0.9, seed=0)


@pytest.fixture
def folder(digits, tmp_path):
    for number, (content, label) in enumerate(digits[:40].itertuples(index=False)):
        (tmp_path / "set" / str(label)).mkdir(parents=True, exist_ok=True)
        (tmp_path / "set" / str(label) / f"{number}.PNG").write_bytes(content)
    for stray in (".DS_Store", "notes.txt", "3/Thumbs.db", "3/._1.png"):
        (tmp_path / "set" / stray).write_text("stray")
    return tmp_path / "set"


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (encoded(Image.new("L", (4, 4), 100)), (100, 100, 100)),
        (encoded(Image.new("RGB", (4, 4), (255, 0, 0)).convert("P"), "GIF"), (255, 0, 0)),
        (encoded(Image.new("P", (4, 4), 0), transparency=0), (255, 255, 255)),
        (encoded(Image.new("RGBA", (4, 4), (0, 0, 255, 128))), (127, 127, 255)),
        (encoded(Image.new("CMYK", (4, 4), (255, 0, 0, 0)), "JPEG"), (0, 255, 255)),
        (encoded(Image.fromarray(np.full((4, 4), 100 * 257, dtype=np.uint16))), (100, 100, 100)),
    ],
    ids=["grey", "palette", "transparent palette", "alpha", "CMYK", "16-bit"],
)
def test_pictures_come_out_as_a_person_sees_them(tmp_path, content, colour):
    (tmp_path / "picture").write_bytes(content)
    assert Picture("", tmp_path / "picture").open().getpixel((1, 1)) == pytest.approx(colour, abs=2)


def test_a_photo_is_turned_upright(tmp_path):
    image, exif = Image.new("RGB", (2, 1)), Image.Exif()
    image.putpixel((0, 0), (255, 0, 0))
    exif[0x0112] = 6
    image.save(tmp_path / "turned.png", exif=exif)
    assert np.asarray(Picture("", tmp_path / "turned.png").open())[..., 0].tolist() == [[255], [0]]


def test_folders_paths_bytes_and_structs_read_alike(digits, folder, tmp_path):
    rows = digits[:40]
    rows.assign(image=[f"set/{label}/{number}.PNG" for number, label in enumerate(rows["label"])]).to_csv(
        tmp_path / "paths.csv"
    )
    rows.to_parquet(tmp_path / "bytes.parquet")
    rows.assign(image=[{"bytes": each, "path": None} for each in rows["image"]]).to_parquet(
        tmp_path / "structs.parquet"
    )
    for source in (folder, tmp_path / "paths.csv", tmp_path / "bytes.parquet", tmp_path / "structs.parquet"):
        data = load_examples(source, DataOptions())
        found = [
            (picture.content(), int(data.classes[label]))
            for picture, label in zip(*data.inputs, data.target.labels, strict=True)
        ]
        assert sorted(found) == sorted(rows.itertuples(index=False))


def test_every_unusable_picture_is_named(folder, digits, monkeypatch):
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 1000)
    (folder / "1" / "cut.png").write_bytes(digits["image"][0][:80])
    (folder / "2" / "text.jpg").write_text("not a picture")
    Image.new("L", (100, 100)).save(folder / "3" / "huge.png")
    with pytest.raises(
        unshortcut.InputError, match=r"(?s)1/cut.png: .*truncated.*2/text.jpg: not a picture.*3/huge.png: 100 × 100"
    ):
        load_examples(folder, DataOptions())


def test_picture_bytes_do_not_stay_in_memory(tmp_path):
    noise = encoded(Image.effect_noise((256, 256), 60), "BMP")
    pd.DataFrame({"image": [noise] * 400, "label": [0, 1] * 200}).to_parquet(tmp_path / "many.parquet")
    tracemalloc.start()
    data = load_examples(tmp_path / "many.parquet", DataOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) * len(noise) / 3


def test_the_audit_finds_the_tint_and_shows_pictures(digits, image_model, tmp_path):
    results = unshortcut.audit(digits, texture_model=image_model, out=tmp_path)
    found = {each.name for each in results.shortcuts if each.found}
    assert found == {"colour", "border", "texture", "brightness"}
    assert (tmp_path / "report.html").read_text().count("data:image/jpeg") > 50


def test_a_pickled_texture_model_is_loaded_only_when_trusted(digits, image_model, tmp_path):
    pickled = shutil.copytree(image_model, tmp_path / "pickled")
    torch.save(load_file(pickled / "model.safetensors"), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    options = {
        "shortcuts": "texture",
        "model": image_model,
        "texture_model": pickled,
        "max_steps": 1,
        "baseline": False,
    }
    with pytest.raises(unshortcut.InputError, match="trust_model=True"):
        unshortcut.train(digits[:300], tests=digits[300:], out=tmp_path / "refused", **options)
    results = unshortcut.train(digits[:300], tests=digits[300:], out=tmp_path / "run", trust_model=True, **options)
    assert results.tests["test"].models["debiased"].unbiased_accuracy is not None
    [same_weights] = unshortcut.audit(digits, shortcuts="texture", texture_model=image_model).shortcuts
    [trusted] = unshortcut.audit(digits, shortcuts="texture", texture_model=pickled, trust_model=True).shortcuts
    assert trusted.bits == same_weights.bits


def test_unbiased_accuracy_weighs_each_look_of_each_class_equally(image_model, tmp_path):
    """Both classes have both looks, in other shares. Any model of the look is right in exactly half of the cells."""
    looks = {colour: encoded(Image.new("RGB", (16, 16), colour)) for colour in ("red", "blue")}
    cells = [("red", "a", 60), ("red", "b", 15), ("blue", "a", 15), ("blue", "b", 30)]
    test = pd.DataFrame(
        [(looks[look], label) for look, label, rows in cells for _ in range(rows)], columns=["image", "label"]
    )
    train = toys.pictures(90).assign(label=["a", "b"] * 45)[["image", "label"]]
    models = {"model": image_model, "texture_model": image_model}
    results = unshortcut.train(
        train, tests=test, shortcuts="colour", max_steps=1, baseline=False, out=tmp_path, **models
    )
    scores = results.tests["test"].models["debiased"]
    assert scores.unbiased_accuracy.value == pytest.approx(0.5)
    assert scores.accuracy.value != pytest.approx(0.5)


def test_the_border_does_not_see_the_subject_and_size_is_seen():
    def picture(number):
        image = Image.new("RGB", (32 + number % 2, 32), (number, number // 2, 0))
        image.paste(("red", "blue")[number % 2], (8, 8, 24, 24))
        return image

    frame = pd.DataFrame({"image": [encoded(picture(number)) for number in range(200)], "label": [0, 1] * 100})
    results = unshortcut.audit(frame, shortcuts=["colour", "border", "size"])
    assert {each.name: each.found for each in results.shortcuts} == {"colour": True, "size": True, "border": False}


def test_bagnet_sees_nine_pixels_across():
    pixels = torch.rand(1, 3, 33, 33, requires_grad=True)
    BagNet(2, width=8, depth=2).eval().patches(pixels)[0, :, 2, 2].sum().backward()
    assert pixels.grad.abs().sum(dim=(0, 1, 2)).count_nonzero() == 9


@pytest.mark.parametrize(
    "options",
    [
        {"freeze": True, "image_size": 24, "shortcuts": "texture", "method": "learned-mixin"},
        {"from_scratch": True, "shortcuts": "texture+model=bagnet+size=16+epochs=1+folds=2"},
    ],
    ids=["frozen", "from scratch"],
)
def test_a_trained_model_loads_and_predicts_the_same_with_plain_transformers(
    digits, image_model, folder, tmp_path, options
):
    run, test = tmp_path / "run", pd.concat([digits[400:]] * 6)
    results = unshortcut.train(
        digits[:400], tests=test, model=image_model, texture_model=image_model, epochs=2, out=run, **options
    )
    written = unshortcut.predict(run, test)
    right = written["prediction"].astype(int) == written["label"]
    assert results.tests["test"].models["debiased"].accuracy.value == pytest.approx(right.mean())
    assert unshortcut.evaluate(run, test).tests == results.tests

    ours = unshortcut.predict(run, folder)
    model, processor = (
        AutoModelForImageClassification.from_pretrained(run / "model"),
        AutoImageProcessor.from_pretrained(run / "model"),
    )
    batch = processor([Image.open(folder / name) for name in ours["image"]], return_tensors="pt")
    assert batch["pixel_values"].shape[-1] == options.get("image_size", 16)
    np.testing.assert_allclose(ours.filter(like="probability_"), model(**batch).logits.softmax(-1).detach(), atol=1e-4)

    start = AutoModelForImageClassification.from_pretrained(image_model).resnet.state_dict()
    assert all(torch.equal(start[name], value) for name, value in model.resnet.state_dict().items()) == (
        "freeze" in options
    )
