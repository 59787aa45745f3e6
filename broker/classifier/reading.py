"""Read a network's outputs as answers: apply the vetoes, and name the classes and kinds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from broker.base.arrays import Floats
from broker.classifier.answer import Status
from broker.classifier.card import Card
from broker.classifier.classes import OTHER
from broker.classifier.extras import extras_of
from broker.classifier.shares import Shares, by_object, forecasters_for, likeliest, vetoed
from broker.classifier.tree import Tree
from broker.classifier.vetoes import DOUBT, Veto
from broker.photometry.curves import Curves


def read_outputs(
    card: Card, odds: Floats, extras: Floats, vetoes: Sequence[Veto | None], used: Curves
) -> list[dict[str, Any]]:
    """The fields of each object's `Answer`. `odds` has a row of weighted outputs for each."""
    tree, count = card.tree, len(odds)
    shares = dict(zip(card.output_shares, odds.T / sum(odds.T), strict=True))
    ruled_out = _apply_vetoes(shares, vetoes, tree)
    classes = {name: share + np.zeros(count) for name, share in tree.by_class(shares).items()}
    top_classes = likeliest(classes)
    as_supernova = sum((classes[name] for name in tree.supernova_classes), np.zeros(count))
    columns: dict[str, Sequence[Any]] = {
        "status": [Status.CLASSIFIED] * count,
        "probabilities": by_object(classes, count),
        "n_points_used": used.lengths.tolist(),
        "other_kind": _other_kinds(shares, top_classes, vetoes, tree),
        "reason": [veto and veto.reason for veto in vetoes],
        "kinds": by_object({name: shares[name] for name in tree.kind_names}, count),
        "supernova_probability": np.minimum(as_supernova, 1.0).tolist(),
        "forecast_as": forecasters_for(shares, tree),
    }
    if card.embedding_size:
        columns |= extras_of(extras, np.array([DOUBT if veto else 1.0 for veto in vetoes]))
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    # A source that has only ever dimmed is no supernova, whatever a network makes of it.
    for i in np.flatnonzero(used.count(used.points.detected & (used.points.flux_njy > 0)) == 0):
        if tree.class_of[top_classes[i]].is_supernova:
            rows[i] = {"status": Status.NO_POSITIVE_FLUX}
    for i in ruled_out:
        rows[i] = {"status": Status.RULED_OUT, "reason": columns["reason"][i]}
    return rows


def _apply_vetoes(shares: Shares, vetoes: Sequence[Veto | None], tree: Tree) -> list[int]:
    """Change the shares in place. Returns the objects for whose veto the model has no class."""
    ruled_out = []
    for kinds in {veto.kinds for veto in vetoes if veto}:
        own = [i for i, veto in enumerate(vetoes) if veto and veto.kinds == kinds]
        if after := vetoed({name: share[own] for name, share in shares.items()}, kinds, tree):
            for name, share in after.items():
                shares[name][own] = share
        else:
            ruled_out += own
    return ruled_out


def _other_kinds(
    shares: Shares, top_classes: Sequence[str], vetoes: Sequence[Veto | None], tree: Tree
) -> list[str | None]:
    """The likeliest kind of each object that is no supernova, or else the one its veto names."""
    by_class = {
        one.name: likeliest({kind.name: shares[kind.name] for kind in one.kinds})
        for one in tree.classes
        if one.kinds and not one.is_supernova
    }

    def kind_of(i: int, top_class: str, veto: Veto | None) -> str | None:
        if top_class in by_class:
            return by_class[top_class][i]
        return veto.kinds[0] if veto and len(veto.kinds) == 1 and top_class == OTHER else None

    return list(map(kind_of, range(len(vetoes)), top_classes, vetoes))
