"""The results in plain words, for someone who has read nothing else."""

from unshortcut.report.caveats import caveats
from unshortcut.report.generation import SENTENCES
from unshortcut.report.verdict import audit, debiasing, outside
from unshortcut.results import Caveat, Results, Shown, Verdict


def verdict_on(results: Shown) -> Verdict:
    if not isinstance(results, Results):
        said = list(SENTENCES[type(results)](results))
        return Verdict(
            summary=[each for each in said if isinstance(each, str)],
            warnings=[each for each in said if isinstance(each, Caveat)],
        )
    warnings = list(caveats(results))
    if results.kind == "audit":
        return audit.verdict(results, warnings)
    return debiasing.verdict(results, warnings) if results.training else outside.verdict(results, warnings)
