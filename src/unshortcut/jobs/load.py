"""`load`: open a run."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from unshortcut.core import files
from unshortcut.core.results import Results, StressResults
from unshortcut.core.results.repair import RepairResults
from unshortcut.data.tables import Source
from unshortcut.generation.results import CaptionResults, GeneratorResults
from unshortcut.runs.folder import RunFolder

_RESULTS: dict[str, Any] = {
    "stress": StressResults,
    "repair": RepairResults,
    "generator": GeneratorResults,
    "captioner": CaptionResults,
    "captions": CaptionResults,
}


class Run:
    """A finished run. `path` is its folder, and `results` what the job returned."""

    def __init__(self, path: str | Path) -> None:
        folder = RunFolder(path)
        kind = _RESULTS.get(folder.manifest().kind, Results)
        self.path: Path = folder.path
        self.results: Any = folder.results(kind)
        if folder.matches_file.exists():
            with files.reading(folder.matches_file) as matches:
                self.results = replace(self.results, matching=pd.read_parquet(matches))

    def predict(
        self,
        data: Source,
        *,
        treatment: str | None = None,
        beams: int | None = None,
        rename: Mapping[str, str] | None = None,
        trust_model: bool = False,
        device: str = "auto",
        **options: Any,
    ) -> pd.DataFrame:
        """`unshortcut.predict` with this run."""
        from unshortcut.jobs.predict import predict

        options |= {"treatment": treatment, "beams": beams, "rename": rename, "trust_model": trust_model}
        return predict(self.path, data, device=device, **options)

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def _repr_html_(self) -> str:
        return self.results._repr_html_()


def load(path: str | Path) -> Run:
    """Open a run. Nothing is unpickled, and no model is loaded until it is needed."""
    return Run(path)
