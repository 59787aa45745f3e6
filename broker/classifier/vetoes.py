"""What rules a supernova out, however much the light curve looks like one."""

from typing import NamedTuple

from broker.classifier.classes import ARTEFACT
from broker.context.record import AGN, STAR, Context
from broker.photometry.curve import LightCurve

LEAST_REAL_BOGUS = 0.3  # of an object's best alert
SURE_STAR_SCORE = 0.8
ON_TOP_ARCSEC = 1.0
OLD_DAYS = 365.0
# A catalogue or a score can be wrong, so the supernova classes keep this much of what they had.
DOUBT = 0.02


class Veto(NamedTuple):
    reason: str
    kinds: tuple[str, ...]  # of `other`, among which the network chooses


def veto_of(context: Context, curve: LightCurve) -> Veto | None:
    """The curve needs a detection."""
    if context.known_kind is not None:
        entry = f": {context.known_as}" if context.known_as else ""
        what = "variable star" if context.known_kind == STAR else context.known_kind
        return Veto(f"a known {what}{entry}", (context.known_kind,))
    reasons: list[str] = []
    kinds: tuple[str, ...] = (STAR, AGN)
    if context.real_bogus is not None and context.real_bogus < LEAST_REAL_BOGUS:
        reasons.append(f"its best real-bogus score is {context.real_bogus:.2f}")
        kinds = (ARTEFACT,)
    if context.first_seen_mjd is not None and _is_on_a_star(context):  # or on a quasar
        days = float(curve.mjd[curve.detected][-1]) - context.first_seen_mjd
        if days > OLD_DAYS:
            reasons.append(
                f"it lies {context.nearest_arcsec:.1f}″ from a star-like source, "
                f"and was first seen {days / 365.25:.1f} years before"
            )
    return Veto("; ".join(reasons), kinds) if reasons else None


def _is_on_a_star(context: Context) -> bool:
    if context.star_score is None or context.nearest_arcsec is None:
        return False
    return context.star_score > SURE_STAR_SCORE and context.nearest_arcsec < ON_TOP_ARCSEC
