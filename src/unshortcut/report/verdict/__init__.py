"""The results in plain words, for someone who has read nothing else."""

from unshortcut.core.results import Results
from unshortcut.core.results.base import Verdict
from unshortcut.report.caveats import caveats
from unshortcut.report.verdict import audit, clean, debiasing, outside


def verdict_on(results: Results) -> Verdict:
    warnings = list(caveats(results))
    if results.kind == "clean":
        return clean.verdict(results, warnings)
    if results.kind == "audit":
        return audit.verdict(results, warnings)
    return debiasing.verdict(results, warnings) if results.training else outside.verdict(results, warnings)
