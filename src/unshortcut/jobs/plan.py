"""A training run, fully decided and checked, before anything is written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from unshortcut.data.examples import Examples
from unshortcut.errors import InputError
from unshortcut.evaluation.groups import Groups, find_groups
from unshortcut.jobs import common, defaults, scoring
from unshortcut.jobs.split import Split, split_rows
from unshortcut.results import Results
from unshortcut.runs import cache
from unshortcut.runs.folder import Manifest, RunFolder
from unshortcut.settings import Reading, Settings
from unshortcut.shortcuts import fitted
from unshortcut.shortcuts.base import ShortcutModel
from unshortcut.shortcuts.spec import Shortcut


@dataclass(frozen=True, kw_only=True)
class Plan:
    data: Examples
    split: Split
    train: Examples
    valid: Examples
    tests: dict[str, Examples]
    groups: dict[str, Groups]
    probes: list[ShortcutModel]
    settings: Settings
    manifest: Manifest

    @classmethod
    def of(
        cls,
        data: Examples,
        valid: Examples | None,
        tests: dict[str, Examples],
        groups: Sequence[str | Shortcut],
        probes: list[ShortcutModel],
        settings: Settings,
        reading: Reading,
        folder: RunFolder,
    ) -> "Plan":
        # Test sets may change between repeats of a command, but the rows that a run trains on may not.
        holds_out_test = folder.manifest().holds_out_test if folder.manifest_file.exists() else not tests
        linked = fitted.groups_for(probes[0], data)
        split = split_rows(data, linked, test=holds_out_test, valid=valid, max_rows=settings.max_rows)
        if holds_out_test and not tests:
            tests = {"held_out": replace(data.take(split.test), name="the held-out rows", rows_skipped=0)}
        if not tests and not folder.results_file.exists():
            raise InputError(f"{folder.path} was started with --test, so no rows were held out. Give --test again.")

        data_hash = cache.digest(
            data.digest, valid and valid.digest, *(fitted.user_data(each, data) for each in probes)
        )
        return cls(
            data=data,
            split=split,
            train=data.take(split.train),
            valid=valid or data.take(split.valid),
            tests=tests,
            groups=find_groups(tests, groups) if tests else {},
            probes=probes,
            settings=settings,
            manifest=common.manifest_for(
                data,
                "train",
                reading,
                data_hash=data_hash,
                settings=settings,
                holds_out_test=holds_out_test,
                defaults=defaults.EDITION,
            ),
        )

    def has_the_tests_of(self, results: Results) -> bool:
        return not self.tests or results.tests_hash == scoring.tests_hash(self.tests, self.groups)
