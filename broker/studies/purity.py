"""Choose the largest set of objects whose expected purity is high enough."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Status
from broker.classifier.classes import ANY_SUPERNOVA
from broker.classifier.provenance import prior_text
from broker.classifier.tree import Tree

# The model's own prior counts as this many objects, so that a few cannot confirm themselves.
PRIOR_OBJECTS = 10.0
MIX_TOLERANCE, MOST_STEPS = 1e-7, 1_000


class Target(NamedTuple):
    """What a sample is of."""

    name: str
    columns: list[str]  # of `classify`'s table, which add up to its probability

    @classmethod
    def named(cls, name: str, tree: Tree) -> "Target":
        """For a class with its subtypes, a kind, or all supernovae, in any letter case."""
        columns = {
            own: [f"p_{c}" for c in (own, *tree.subtypes_of(own))] for own in tree.class_names
        }
        columns |= {kind: [f"kind_{kind}"] for kind in tree.kind_names}
        columns.setdefault(ANY_SUPERNOVA, [f"p_{own}" for own in tree.supernova_classes])
        wanted = str(name).strip().lower()
        for own in columns:
            if wanted in (own.lower(), f"sn {own.lower()}"):
                return cls(own, columns[own])
        raise FluxbrokerError(f"the model has no class {name!r:.40}: try {', '.join(columns)}")


@dataclass(frozen=True)
class Choice:
    """The tables are rows of `classify`'s, by object id, with the target's `probability`."""

    target: Target
    asked_purity: float
    is_mix_estimated: bool
    n_objects: int
    removed: dict[str, int]  # how many each cut removed, by what it asks for
    candidates: pd.DataFrame
    chosen: pd.DataFrame  # the most probable first

    @property
    def purity(self) -> float:
        return float(self.chosen["probability"].mean())

    @property
    def completeness(self) -> float:
        return float(self.chosen["probability"].sum() / (self.candidates["probability"].sum() or 1))


def choose(
    answers: pd.DataFrame,
    tree: Tree,
    target: Target,
    purity: float,
    *,
    estimates_mix: bool = True,
    junk: Collection[str] = (),
) -> Choice:
    """From `classify`'s table, indexed by object id."""
    removed = {"Not marked as junk": len(junk)} if junk else {}
    rows = answers.drop(index=list(junk))
    is_classified = rows["status"] == Status.CLASSIFIED
    for status, count in rows["status"][~is_classified].value_counts().items():
        removed[f"An answer, and not “{status.replace('_', ' ')}”"] = count
    rows = under_own_mix(rows[is_classified], tree) if estimates_mix else rows[is_classified]
    candidates = rows.assign(probability=rows[target.columns].sum(axis="columns").clip(upper=1))
    chosen = candidates.loc[most_probable(candidates["probability"], purity)]
    removed[f"An expected purity of {100 * purity:g}%"] = len(candidates) - len(chosen)
    return Choice(target, purity, estimates_mix, len(answers), removed, candidates, chosen)


def estimated_mix(probabilities: Floats, prior: Floats) -> Floats:
    """The mix of classes among objects, from their probabilities under a prior.

    This is the expectation-maximisation of Saerens, Latinne & Decaestecker 2002.
    """
    evidence, mix = probabilities / prior, prior
    for _ in range(MOST_STEPS):
        counts = mix * (evidence.T @ (1 / (evidence @ mix)))
        mix, before = (counts + PRIOR_OBJECTS * prior) / (len(evidence) + PRIOR_OBJECTS), mix
        if np.abs(mix - before).max() < MIX_TOLERANCE:
            break
    return mix


def under_own_mix(answers: pd.DataFrame, tree: Tree) -> pd.DataFrame:
    """Rows of `classify`'s table, with their probabilities under the mix that they suggest.

    Shallow and deep surveys find different mixes, so each model's objects get their own.
    """
    columns, answers = [f"p_{name}" for name in tree.class_names], answers.copy()
    for (_, assumed), own in answers.groupby(["model", "prior"]):
        shares = dict(pair.rsplit("=", 1) for pair in assumed.split(","))
        prior = np.array([shares[name] for name in tree.class_names], float)
        probabilities = own[columns].to_numpy(float)
        mix = estimated_mix(probabilities, prior)
        factors = (mix / prior) / (probabilities @ (mix / prior))[:, None]
        for name, node in tree.class_of.items():
            column = f"p_{name}" if name == node.name else f"kind_{name}"
            answers.loc[own.index, column] *= factors[:, tree.class_names.index(node.name)]
        answers.loc[own.index, "prior"] = prior_text(dict(zip(tree.class_names, mix, strict=True)))
    answers["top_class"] = np.array(tree.class_names)[answers[columns].to_numpy().argmax(axis=1)]
    return answers


def most_probable(probabilities: pd.Series, purity: float) -> pd.Index:
    """The labels of the largest set whose mean probability reaches the purity, surest first."""
    ranked = probabilities.sort_values(ascending=False, kind="stable")
    return ranked.index[ranked.expanding().mean() >= purity]
