"""How the answers of an object's first night compare with the site's own later ones."""

from collections.abc import Iterator, Sequence

import pandas as pd

from broker.objects.hindsight import PROBABILITY_EDGES, SUPERNOVA_FROM, Hindsight
from broker.training.score.own_site import wilson_interval


def reports(counts: Sequence[Hindsight]) -> Iterator[tuple[str, pd.DataFrame]]:
    """For each survey and model: the outcome in words, and a row for each range of probability."""
    frame = pd.DataFrame(counts, columns=Hindsight._fields)
    frame["n_others"] = frame["n_objects"] - frame["n_supernovae"] - frame["n_gone"]
    for (survey, model), own in frame.groupby(["survey", "model"]):
        yield f"{survey}, by {model}: {_in_words(own)}", _table(own)


def _in_words(counts: pd.DataFrame) -> str:
    was_called = counts["claimed"] >= SUPERNOVA_FROM
    called, rest = (counts[rows].sum(numeric_only=True) for rows in (was_called, ~was_called))
    return (
        f"of {called['n_objects']:,.0f} objects called a supernova on their first night, "
        f"{called['n_supernovae']:,.0f} still are, {called['n_others']:,.0f} are now something "
        f"else, and {called['n_gone']:,.0f} never came back. Of the other "
        f"{rest['n_objects']:,.0f}, {rest['n_supernovae']:,.0f} are now called a supernova."
    )


def _table(counts: pd.DataFrame) -> pd.DataFrame:
    n_objects, edges = counts["n_objects"], PROBABILITY_EDGES
    intervals = map(wilson_interval, counts["n_supernovae"], n_objects)
    return pd.DataFrame(
        {
            "first_night": [f"{edges[top - 1]:.1f}-{edges[top]:.1f}" for top in counts["bin"]],
            "objects": n_objects,
            "claimed": counts["claimed"],
            "supernova_now": counts["n_supernovae"] / n_objects,
            "supernova_now_95": [f"{low:.2f}-{high:.2f}" for low, high in intervals],
            "other_now": counts["n_others"] / n_objects,
            "never_came_back": counts["n_gone"] / n_objects,
        }
    )
