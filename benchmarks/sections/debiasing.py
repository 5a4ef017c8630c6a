"""The defaults on each data set, and the evidence for the default text model."""

from sections.cells import models_table, percent, read, table

SETUPS = {
    "fever": "The [README's command](../README.md#on-real-data): 10,000 rows, the claim-only shortcut, a uniform prior. Dev is\n"
    "5,000 random rows of it, none of which chose a default. The symmetric set was built from dev.",
    "snli": "20,000 rows, and the hypothesis-only shortcut.",
    "bar": "Every row, a frozen ResNet-50 at 128 pixels, and the `texture` shortcut.",
}


def headlines_section():
    measured = "\n\n".join(
        f"### {data.upper()}\n\n{setup}\n\n{models_table(read(f'headlines/{data}'))}" for data, setup in SETUPS.items()
    )
    return f"""\
## The defaults

From `headlines.py` and `images.py`: `hard-rows` at a strength of 0.7, with the default model, shortcut model and
calibrator. Texts get one epoch under `--max-rows`, so the baseline trains on random rows and the debiased model on as many
[hard ones](methods.md#the-default) from the same file, for as many updates.

The default is not free: on texts it costs up to about a point of ordinary accuracy. On FEVER the adjusted model goes further on
the symmetric set, at ten times the cost.

{measured}
"""


def mnli_section():
    count = read("headlines/full-overlap")
    return f"""\
### MNLI

20,000 rows, and the overlap shortcut. The tests are 5,000 random rows of the matched dev set and 6,000 of HANS, where
chance is 50.

{models_table(read("headlines/mnli"))}

With the default model's twelve-layer sibling, and one seed:

{models_table(read("headlines/deeper-mnli"))}

The same for three epochs:

{models_table(read("headlines/longer-mnli"))}

**At this scale debiasing does not help on HANS**, in any of the three runs, and the report warns that the models
have `collapsed` there. The likely reason is a lack of rows to learn from.
In HANS every word of the hypothesis is in the premise. That holds for {count["full_overlap"]} of the
{count["rows"]:,} training rows, and only {count["not_entailed"]} of those are not entailments. MoCaD trains BERT-base on ten times this file.
"""


def main_model_section():
    def cells(data, name):
        models = read(f"main-model/{data}-{name}")["tests"]["dev"]["models"]
        scores = (models[model] for model in ("baseline", "debiased"))
        return [" / ".join(percent(each[key]["value"]) for key in ("accuracy", "neutral_accuracy")) for each in scores]

    rows = [
        [
            f"`{read(f'main-model/fever-{name}')['settings']['model']['name']}`",
            *cells("fever", name),
            *cells("snli", name),
        ]
        for name in ("sentence-encoder", "cross-encoder")
    ]
    header = ["Model", *(f"{data}, {model}" for data in ("FEVER", "SNLI") for model in ("baseline", "debiased"))]
    return f"""\
### The model for pairs

The same runs with one seed, as accuracy / shortcut-neutral accuracy on 3,000 and 4,000 dev rows. Both are MiniLM with six
layers, and cost the same. The sentence encoder saw SNLI's pairs in its own training, but each text by itself. The
cross-encoder was trained to read two texts together, on MS MARCO.

{table(header, rows)}
"""
