"""What was taken from each table, so that a user can check it."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from broker.base.errors import FluxbrokerError
from broker.photometry.bands import unknown_band

MOST_UNKNOWN = 0.25  # of a table's rows: with more in unknown bands, the rest would mislead
MOST_NAMED = 12
_UNFILTERED = {"0", "c", "clear", "cl", "unfiltered", "unf", "none", "open"}


@dataclass
class Report:
    source: str
    format: str
    units: str
    unread: Sequence[str] = ()
    n_rows: int = 0
    n_flagged: int = 0
    bands: dict[str, str] = field(default_factory=dict)  # from the table's name to ours
    unknown_bands: Counter[str] = field(default_factory=Counter)
    first_unknown: dict[str, int] = field(default_factory=dict)  # each one's line

    def check_bands(self) -> None:
        """A few rows in unknown bands are named. Many are refused, unless they are unfiltered."""
        if not self.unknown_bands:
            return
        named = {b: n for b, n in self.unknown_bands.items() if b.lower() not in _UNFILTERED}
        if sum(named.values()) > MOST_UNKNOWN * self.n_rows or not self.bands:
            band = max(named or self.unknown_bands, key=self.unknown_bands.__getitem__)
            line = self.first_unknown[band]
            raise FluxbrokerError(f"{self.source}, line {line}: {unknown_band(band)}")
        counts = [f"{n:,} in {band[:40]!r}" for band, n in self.unknown_bands.most_common()]
        warnings.warn(
            f"{self.source}: left out rows in unknown bands: {_some(counts)}", stacklevel=2
        )


def _some(items: list[str]) -> str:
    more = f" and {len(items) - MOST_NAMED:,} more" if len(items) > MOST_NAMED else ""
    return ", ".join(items[:MOST_NAMED]) + more


def describe(reports: Iterable[Report]) -> str:
    """Tables that were read alike share a paragraph."""
    alike: dict[tuple[str, str], list[Report]] = defaultdict(list)
    for report in reports:
        alike[report.format, report.units].append(report)
    lines = []
    for (kind, units), own in alike.items():
        others = f" and {len(own) - 1:,} more" if len(own) > 1 else ""
        n_rows, n_flagged = sum(r.n_rows for r in own), sum(r.n_flagged for r in own)
        flagged = f", of which {n_flagged:,} are flagged and not fitted" if n_flagged else ""
        bands = {given: name for report in own for given, name in report.bands.items()}
        taken = [name if given == name else f"{given} as {name}" for given, name in bands.items()]
        lines += [
            f"{own[0].source}{others}: {kind}, {n_rows:,} rows{flagged}",
            f"  units: {units}",
            f"  bands: {_some(taken)}",
        ]
        if unread := list(dict.fromkeys(name for report in own for name in report.unread)):
            lines.append(f"  columns not read: {_some(unread)}")
    return "\n".join(lines)
