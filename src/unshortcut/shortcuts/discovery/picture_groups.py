"""`--find-groups`: pictures that a weak model gets wrong together, as in Domino (Eyuboglu et al. 2022).

A heavily penalised linear model on frozen features learns only what most of a class has in common. If that is a
style or a background, its errors are the pictures that have another class's.
"""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import normalize

from unshortcut.core.console import note
from unshortcut.core.errors import listed
from unshortcut.core.results.audit import PictureGroup
from unshortcut.core.settings import ModelChoice
from unshortcut.shortcuts.base import ShortcutConfig
from unshortcut.tasks.examples import Examples
from unshortcut.tasks.splits import assign_folds, link_rows

_BACKBONE = ModelChoice(name="facebook/dinov2-small", image_size=126, freeze=True, trust=False)
_FOLDS = 5
_INVERSE_PENALTY = 0.01
_FEWEST_PICTURES = 3
# A class that the model misses this often has no usual look for a group to differ from.
_MOST_ERRORS = 1 / 3
_SHOWN, _USUAL_SHOWN = 12, 4


def find_picture_groups(data: Examples, config: ShortcutConfig, model: str | Path | None) -> list[PictureGroup]:
    from unshortcut.shortcuts.discovery.encoders import picture_features

    choice = ModelChoice(name=str(model), freeze=True) if model else _BACKBONE
    return groups_in(picture_features(data, replace(config, model=choice)), data)


def groups_in(features: np.ndarray, data: Examples) -> list[PictureGroup]:
    """Largest first."""
    labels, features = data.target.labels, normalize(features - features.mean(axis=0))
    model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced")
    folds = PredefinedSplit(assign_folds(link_rows(data)[0], labels, _FOLDS))
    with warnings.catch_warnings(action="ignore"):
        probabilities = cross_val_predict(model, features, labels, cv=folds, method="predict_proba")
    called, doubt = probabilities.argmax(axis=1), -data.target.likelihood(probabilities)

    groups, unlearned = [], []
    for label, name in enumerate(data.classes):
        rows = np.flatnonzero(labels == label)
        rows = rows[np.argsort(-doubt[rows], kind="stable")]
        if (called[rows] != label).mean() > _MOST_ERRORS:
            unlearned.append(name)
            continue
        mistakes = np.bincount(called[rows][called[rows] != label])
        usual = [data.show(row) for row in rows[::-1][:_USUAL_SHOWN]]
        for other in np.flatnonzero(mistakes >= _FEWEST_PICTURES):
            members = rows[called[rows] == other]
            groups.append(
                PictureGroup(
                    name=f"{name} like {data.classes[other]}",
                    label=name,
                    mistaken_for=data.classes[other],
                    rows=sorted(data.frame.index[members].tolist()),
                    examples=[data.show(row) for row in members[:_SHOWN]],
                    usual=usual,
                )
            )
    if unlearned:
        note(f"No groups were sought in {listed(unlearned)}: the weak model gets over a third of those pictures wrong.")
    return sorted(groups, key=lambda group: -len(group.rows))
