"""The defaults on each text data set with three seeds, and the choice of the main model with one."""

from functools import partial

from common import MINILM, RERANKER, SEEDS, arguments, record, sampled, trained

args = arguments(__doc__)
OPTIONS = {
    "fever": ["--shortcut", "only:claim", "--prior", "uniform", "--max-rows", 10_000],
    "snli": ["--shortcut", "only:hypothesis", "--max-rows", 20_000],
    "mnli": ["--shortcut", "overlap", "--max-rows", 20_000],
}
MAIN_MODELS = {"sentence-encoder": MINILM, "cross-encoder": RERANKER}
ROWS_TO_CHOOSE_ON = {"fever": 3000, "snli": 4000}


def whole(name):
    return args.data / f"{name}.jsonl.gz"


def tests_of(data):
    if data == "fever":
        dev = sampled(args, "fever/dev", 5000, skip=ROWS_TO_CHOOSE_ON["fever"])
        return {"dev": dev, "symmetric": whole("fever/symmetric_v1")}
    if data == "snli":
        return {"test": whole("snli/test"), "test_hard": whole("snli/test_hard")}
    return {"dev": whole("mnli/dev_matched"), "HANS": whole("hans/test")}


def one_epoch(data, run, tests, *options):
    named = [word for name, path in tests.items() for word in ("--test", f"{name}={path}")]
    return trained(whole(f"{data}/train"), *OPTIONS[data], "--epochs", 1, *named, *options, "--out", args.runs / run)


def main_model(data, name):
    dev = sampled(args, f"{data}/dev", ROWS_TO_CHOOSE_ON[data])
    return one_epoch(data, f"{data}-{name}", {"dev": dev}, "--model", MAIN_MODELS[name])


def headline(data):
    return one_epoch(data, data, tests_of(data), *SEEDS)


for data in ROWS_TO_CHOOSE_ON:
    for name in MAIN_MODELS:
        record(args, f"main-model/{data}-{name}", partial(main_model, data, name))
for data in OPTIONS:
    record(args, f"headlines/{data}", partial(headline, data))
