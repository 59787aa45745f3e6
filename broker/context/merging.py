"""One context from what two alerts, or an alert and a user, have said of an object."""

from broker.context.record import FROM_SURVEY, FROM_USER, Context

_RANKS: dict[str | None, int] = {FROM_USER: 2, FROM_SURVEY: 1}  # a catalogue's redshift has 0
# One poor image doesn't make a supernova an artefact, so the best score stands.
_EXTREMES = {"real_bogus": max, "first_seen_mjd": min, "n_times_seen": max}


def merged(older: Context, newer: Context) -> Context:
    """The newer facts, with gaps filled from the older, but for extremes and a better redshift."""
    facts = newer.known
    for name, extreme in _EXTREMES.items():
        if name in facts and (before := getattr(older, name)) is not None:
            facts[name] = extreme(facts[name], before)
    if _RANKS.get(older.redshift_source, 0) > _RANKS.get(newer.redshift_source, 0):
        facts |= {"redshift": older.redshift, "redshift_source": older.redshift_source}
    return older.updated(facts)
