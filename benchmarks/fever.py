"""FEVER with the claim-only shortcut removed: the README's command, with three seeds."""

from common import MINILM, SEEDS, arguments, record, trained

args = arguments(__doc__)
fever = args.data / "fever"
command = [
    fever / "train.jsonl.gz",
    *("--shortcut", "only:claim", "--prior", "uniform", "--max-rows", 10_000, "--epochs", 1, "--model", MINILM),
    *("--test", f"dev={fever / 'dev.jsonl.gz'}", "--test", f"symmetric={fever / 'symmetric_v1.jsonl.gz'}"),
    *("--out", args.runs / "fever", *SEEDS),
]
record(args, "fever", lambda: trained(*command))
