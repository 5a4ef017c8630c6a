"""Predicting, beside transformers' pipeline and ONNX Runtime. Needs an idle machine.

Each side loads its model and tokenises within its time. Converting to ONNX happens once, and is not counted.
"""

from functools import partial

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from common import main, timed, trained
from onnxruntime.quantization import quantize_dynamic

import unshortcut
from unshortcut.models.devices import has_bf16

ROWS, BATCH = 4000, 32


def by_pipeline(model, rows):
    pairs = [{"text": row.premise, "text_pair": row.hypothesis} for row in rows.itertuples()]
    answers = transformers.pipeline("text-classification", model=model, device="cpu")(pairs, batch_size=BATCH)
    return [each["label"] for each in answers]


def stock_exports(model, folder):
    """The files that the two libraries give with their defaults."""
    batch = dict(transformers.AutoTokenizer.from_pretrained(model)(["a", "a b c"], padding=True, return_tensors="pt"))
    network = transformers.AutoModelForSequenceClassification.from_pretrained(model)
    plain, small = folder / "stock.onnx", folder / "stock-int8.onnx"
    axes = {name: {0: "rows", 1: "tokens"} for name in batch}
    torch.onnx.export(network, (), plain, kwargs=batch, dynamic_shapes=axes, external_data=False, verbose=False)
    graph = onnx.load(plain)
    graph.graph.ClearField("value_info")
    quantize_dynamic(graph, small)
    return plain, small


def by_onnx_runtime(file, model, rows):
    """At its best: with the rows sorted by length."""
    session, tokenizer = onnxruntime.InferenceSession(file), transformers.AutoTokenizer.from_pretrained(model)
    tokens = tokenizer(list(rows["premise"]), list(rows["hypothesis"]))
    order, chosen = np.argsort(list(map(len, tokens["input_ids"]))), np.empty(len(rows), dtype=int)
    for some in np.array_split(order, len(rows) // BATCH):
        batch = tokenizer.pad({name: [each[row] for row in some] for name, each in tokens.items()}, return_tensors="np")
        chosen[some] = session.run(None, dict(batch))[0].argmax(axis=1)
    return list(map(transformers.AutoConfig.from_pretrained(model).id2label.get, chosen))


def predicting(folders):
    run, rows = folders.runs / "predicting", folders.frame("snli/dev").sample(ROWS, random_state=0)
    brief = ["--max-rows", 320, "--epochs", 1, "--no-baseline", "--test", folders.sampled("snli/dev", 20)]
    trained(folders.whole("snli/train"), "--shortcut", "only:hypothesis", *brief, "--out", run)
    model = str(run / "model")
    plain, small = stock_exports(model, folders.runs)
    unshortcut.predict(run, rows[:1], precision="int8")

    def ours(precision):
        return unshortcut.predict(run, rows, device="cpu", precision=precision)["prediction"]

    sides = {
        "pipeline, batches of 32": partial(by_pipeline, model, rows),
        "ONNX Runtime, fp32": partial(by_onnx_runtime, plain, model, rows),
        "unshortcut, fp32": partial(ours, "fp32"),
        "ONNX Runtime, int8": partial(by_onnx_runtime, small, model, rows),
        "unshortcut, int8": partial(ours, "int8"),
    }
    if has_bf16(torch.device("cpu")):
        sides["unshortcut, bf16"] = partial(ours, "bf16")
    seconds, labels = {}, {}
    for side, predict in sides.items():
        with timed(seconds, side):
            labels[side] = np.array(predict())
    first = next(iter(sides))
    for side, taken in seconds.items():
        same = float(np.mean(labels[side] == labels[first]))
        yield {"side": side, "rate": ROWS / taken, "ratio": seconds[first] / taken, "same": same}


def tables(folders):
    return {"predicting-speed": {"snli": partial(predicting, folders)}}


if __name__ == "__main__":
    main(tables, __doc__)
