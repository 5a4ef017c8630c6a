"""Write docs/results.md from the result files."""

from pathlib import Path

from sections import audit, captions, debiasing, generators, pictures, speed, trade_off


def opening():
    return """\
# Results

Written by `benchmarks/page.py` from the files in `benchmarks/results/`, which hold every setting. To measure again,
delete a file and run `python benchmarks/SCRIPT.py DATA_FOLDER`. The machine had two x86-64 cores and no GPU.

Accuracies are percentages: the mean of three seeds ± their standard deviation. Gains are in points, with the paired 95 %
interval over rows. No setting, seed or checkpoint was chosen on a test file.
"""


def data_section():
    return """\
## Data

The data is not part of this project, and its labels are its authors'. Each folder has `train` and the test files that
the scripts name, as gzipped JSON Lines or, for pictures, Parquet with `id`, `image` and `label`.

| Folder | Source | This copy |
|---|---|---|
| `fever` | Thorne et al. 2018; Schuster et al. 2019 | `claim`, `evidence`, `label`. Two classes; 72,529 claims with one gold sentence, which is not the papers' training file. `symmetric_v1` is built from `dev`. |
| `snli` | Bowman et al. 2015 | `premise`, `hypothesis`, `label`. A balanced tenth: 56,370 rows. |
| `mnli` | Williams et al. 2018 | The same columns. A tenth: 38,286 rows. |
| `hans`, `anli` | McCoy et al. 2019; Nie et al. 2020 | The same columns. ANLI is for non-commercial use. |
| `coco` | Lin et al. 2014; Chen et al. 2015; Rohrbach et al. 2018 | `image_id`, `image`, `captions`, `objects`, at 128 pixels: 6,750 training pictures with one caption, 168 and 736 with five. Not Karpathy's split. With `object_synonyms.txt`. |
| `bar` | Nam et al. 2020 | Six actions: 1,941 pictures in their usual places, and 654 elsewhere. |
| `animals` | Deng et al. 2009, as Tiny ImageNet | Eight classes: 7,505 and 1,000 pictures. |
"""


parts = []
for section in (
    opening,
    debiasing.headlines_section,
    debiasing.mnli_section,
    debiasing.main_model_section,
    trade_off.section,
    trade_off.stronger_shortcut_section,
    trade_off.time_section,
    trade_off.calibration_section,
    audit.section,
    pictures.section,
    generators.simulation_section,
    generators.snli_section,
    generators.augmenting_section,
    captions.section,
    speed.section,
    data_section,
):
    try:
        parts.append(section())
    except FileNotFoundError as missing:
        print(f"Left out a section: there is no {missing.filename}.")
(Path(__file__).parents[1] / "docs" / "results.md").write_text("\n".join(parts))
