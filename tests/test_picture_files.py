"""Pictures as people really keep them: in folders, beside a table, or listed in COCO's files."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from readers import labels_of, load, notes_on

from unshortcut import InputError
from unshortcut.data.tables import read_table

ANIMALS = ["cat", "dog"] * 2
GREYS = [0, 60, 120, 180]


def save(folder, paths, greys=GREYS, format=None):
    for path, grey in zip(paths, greys, strict=False):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), (grey,) * 3).save(folder / path, format)
    return list(paths)


def by_class(folder, classes=("cat", "dog"), suffix=".png", **options):
    return save(folder, [f"{name}/{number}{suffix}" for name in classes for number in range(2)], **options)


def table(path, /, **columns):
    frame = pd.DataFrame(columns)
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_json(path, orient="records", lines=True)
    return path


def greys_of(data):
    assert data.schema.modality.name == "image"
    return [picture.open().getpixel((0, 0))[0] for picture in data.inputs[0]]


@pytest.mark.parametrize(
    "splits",
    [
        ("Training", "Testing"),
        ("train", "val", "extra"),
        ("seg_train", "seg_test"),
        ("train2017", "val2017"),
        ("train",),
    ],
)
def test_splits_are_not_classes(tmp_path, splits):
    for split in splits:
        by_class(tmp_path / split)
    with pytest.raises(InputError, match=f"not classes. Give one of those folders, such as .*{splits[0]},"):
        load(tmp_path)
    assert load(tmp_path / splits[0]).classes == ("cat", "dog")


@pytest.mark.parametrize("classes", [("bus", "train"), ("test_tube", "train_station"), ("contest", "valley")])
def test_a_class_may_sound_like_a_split(tmp_path, classes):
    by_class(tmp_path, classes)
    assert load(tmp_path).classes == classes


@pytest.mark.parametrize(
    ("suffix", "format"),
    [(".jfif", "JPEG"), (".JPE", "JPEG"), (".avif", "AVIF"), (".ppm", "PPM"), (".tga", "TGA"), ("", "PNG")],
)
def test_whatever_pillow_opens_is_a_picture(tmp_path, suffix, format):
    by_class(tmp_path, suffix=suffix, format=format)
    assert greys_of(load(tmp_path)) == pytest.approx(GREYS, abs=3)


def test_a_text_beside_each_picture_is_a_stray_file(tmp_path):
    for path in by_class(tmp_path):
        (tmp_path / path).with_suffix(".txt").write_text("0 0.5 0.5")
    assert greys_of(load(tmp_path)) == GREYS
    assert "ignored 4 files that are not pictures" in notes_on(tmp_path)


def test_several_folders_keep_their_own_pictures(tmp_path):
    by_class(tmp_path / "may")
    by_class(tmp_path / "june", greys=[1, 2, 3, 4])
    data = load([tmp_path / "may", tmp_path / "june"])
    assert (greys_of(data), data.is_by_class) == ([*GREYS, 1, 2, 3, 4], True)


@pytest.mark.parametrize(
    ("name", "column"), [("metadata.csv", "file_name"), ("metadata.jsonl", "file_name"), ("metadata.csv", "path")]
)
def test_metadata_gives_the_labels(tmp_path, name, column):
    table(tmp_path / name, **{column: by_class(tmp_path, ["camera1", "camera2"]), "label": ANIMALS})
    save(tmp_path, ["camera1/new.png"])
    data = load(tmp_path)
    assert (greys_of(data), labels_of(data), data.is_by_class) == (GREYS, ANIMALS, False)
    assert "1 pictures that the metadata does not list: 'camera1/new.png'" in notes_on(tmp_path)


def test_each_folder_may_have_its_own_metadata(tmp_path):
    by_class(tmp_path, ["camera1", "camera2"])
    for camera in ("camera1", "camera2"):
        table(tmp_path / camera / "metadata.csv", file_name=["0.png", "1.png"], label=ANIMALS[:2])
    assert (greys_of(load(tmp_path)), labels_of(load(tmp_path))) == (GREYS, ANIMALS)


def test_the_user_chooses_between_the_metadata_and_the_folders(tmp_path):
    table(tmp_path / "metadata.csv", file_name=by_class(tmp_path, ["camera1", "camera2"]), species=ANIMALS)
    with pytest.raises(InputError, match="Choose with --label"):
        load(tmp_path)
    assert load(tmp_path, label="species").classes == ("cat", "dog")
    assert load(tmp_path, label="folder").classes == ("camera1", "camera2")


@pytest.mark.parametrize("lists_files", [True, False])
def test_metadata_without_classes_leaves_them_to_the_folders(tmp_path, lists_files):
    paths = by_class(tmp_path)
    table(tmp_path / "metadata.csv", author=list("abcd"), **{"file_name": paths} if lists_files else {})
    assert labels_of(load(tmp_path, label="label")) == sorted(ANIMALS)


def test_labels_that_name_no_files_are_not_ignored(tmp_path):
    by_class(tmp_path, ["camera1", "camera2"])
    table(tmp_path / "metadata.csv", id=range(4), label=ANIMALS)
    with pytest.raises(InputError, match="no column 'file_name'"):
        load(tmp_path)


FILES = [f"{number}.png" for number in range(4)]


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("image", FILES),
        ("image", [f"train_images/{number}" for number in range(4)]),
        ("image", [f"train_images\\{file}" for file in FILES]),
        ("id", range(4)),
    ],
)
def test_pictures_are_found_in_the_folder_beside_their_table(tmp_path, column, cells, is_named):
    save(tmp_path / "train_images", FILES)
    save(tmp_path / "test_images", FILES, [9] * 4)
    path = table(tmp_path / "train.csv", **{column: cells, "label": ANIMALS})
    assert greys_of(load(path, inputs=(column,) * is_named)) == GREYS


def test_the_user_names_a_folder_that_cannot_be_guessed(tmp_path):
    save(tmp_path / "far" / "away", FILES)
    path = table(tmp_path / "rows.csv", image=range(4), label=ANIMALS)
    with pytest.raises(InputError, match="name it with --images"):
        load(path)
    save(tmp_path / "large", FILES, [9] * 4)
    save(tmp_path / "small", FILES, [9] * 4)
    with pytest.raises(InputError, match="Choose with --images"):
        load(path)
    assert greys_of(load(path, images=str(tmp_path / "far" / "away"))) == GREYS
    with pytest.raises(InputError, match="is not a folder"):
        load(path, images=str(tmp_path / "nowhere"))


def test_an_id_that_fits_two_files_is_refused(tmp_path):
    save(tmp_path, ["0.jpg", *FILES], [0, *GREYS])
    with pytest.raises(InputError, match="The picture '0' could be any of"):
        load(table(tmp_path / "rows.csv", image=range(4), label=ANIMALS))


def test_short_texts_are_not_pictures(tmp_path):
    save(tmp_path / "plots", FILES)
    path = table(tmp_path / "names.csv", surname=["Li", "Roy", "Kim", "Diaz"], label=ANIMALS)
    assert load(path, inputs=("surname",)).schema.modality.name == "text"


@pytest.mark.parametrize(
    ("values", "kind", "white"),
    [([819, 4095], np.uint16, 4095), ([13107, 65535], np.uint16, 65535), ([0.2, 1], np.float32, 1)],
)
def test_pictures_of_over_8_bits_share_one_scale(tmp_path, values, kind, white):
    for name, value in zip(("dark", "light"), values, strict=True):
        (tmp_path / name).mkdir()
        Image.fromarray(np.full((8, 8), value, kind)).save(tmp_path / name / ("0.tif" if white == 1 else "0.png"))
    data = load(tmp_path)
    assert (greys_of(data), data.schema.modality.white) == ([51, 255], white)
    assert f"scaled to make {white:,} white" in notes_on(tmp_path)


def test_dark_pictures_of_8_bits_stay_dark(tmp_path):
    by_class(tmp_path, greys=[0, 1, 2, 3])
    assert (greys_of(load(tmp_path)), load(tmp_path).schema.modality.white) == ([0, 1, 2, 3], None)


def coco(folder, objects):
    images = [{"id": number, "file_name": file} for number, file in enumerate(save(folder / "images", FILES))]
    return {
        "images": images,
        "annotations": [{"image_id": image, "category_id": category} for image, category in objects],
        "categories": [{"id": 7, "name": "cat"}, {"id": 9, "name": "dog"}],
    }


@pytest.mark.parametrize(
    "dumps",
    [json.dumps, lambda document: json.dumps(document, indent=1), lambda each: json.dumps(each).replace("[{", "[\n{")],
)
def test_coco_with_one_category_a_picture_is_a_classification(tmp_path, dumps):
    (tmp_path / "train.json").write_text(dumps(coco(tmp_path, [(0, 7), (0, 7), (1, 9), (2, 7)])))
    data = load(tmp_path / "train.json")
    assert (greys_of(data), labels_of(data), data.rows_skipped) == (GREYS[:3], ANIMALS[:3], 1)


def test_coco_with_several_categories_a_picture_has_several_labels(tmp_path):
    (tmp_path / "train.json").write_text(json.dumps(coco(tmp_path, [(0, 7), (0, 9), (1, 9), (2, 7)])))
    target = load(tmp_path / "train.json").target
    assert target.written(target.labels)[:3] == [sorted(ANIMALS[:2]), [ANIMALS[1]], [ANIMALS[0]]]


def test_a_coco_object_in_an_unknown_picture_is_refused(tmp_path):
    (tmp_path / "train.json").write_text(json.dumps(coco(tmp_path, [(8, 7)])))
    with pytest.raises(InputError, match="picture or a key"):
        load(tmp_path / "train.json")


@pytest.mark.parametrize(
    ("split", "ids"), [("train", [0, 1]), ("validation", [2]), ("test", [3]), (None, [0, 1, 2, 3])]
)
def test_karpathys_file_gives_the_split_that_is_asked_for(tmp_path, split, ids):
    images = [
        {"cocoid": n, "filepath": "val2014", "filename": FILES[n], "split": mark, "sentences": [{"raw": f"Dog {n}."}]}
        for n, mark in enumerate(["train", "restval", "val", "test"])
    ]
    (tmp_path / "dataset_coco.json").write_text(json.dumps({"images": images, "dataset": "coco"}))
    assert read_table(tmp_path / "dataset_coco.json", split=split).frame.to_dict("records") == [
        {"image_id": n, "image": f"val2014/{n}.png", "captions": [f"Dog {n}."]} for n in ids
    ]
