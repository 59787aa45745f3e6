"""LSDB's `crossmatch` and `join` end the columns of each catalogue with a suffix of its own."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

# As in `ra_hosts`, `coord_ra_dia` and `RAJ2000_gaia`. A catalogue always has its position.
_RA = re.compile(r"(?i)((?:obj|mean|coord)_?)?ra((?:_?(?:j2000|icrs|mean|deg))?)(_.+)")
_NO_SUFFIX = re.compile(r"(?i)_(err|unc|sig|cov|corr|dec|std|flag|deg$|j2000$|icrs$|mean$)")


@dataclass(frozen=True)
class Suffixes:
    endings: tuple[str, ...]  # the longest first

    @classmethod
    def of(cls, columns: Iterable[str], ra: str, dec: str, catalog_name: str) -> Self:
        """Those of the catalogue's own position, and of any other position among its columns."""
        found = {match[3] for match in map(_RA.fullmatch, columns) if match}
        shared = (
            ra[i:] for i in range(1, len(ra)) if dec.endswith(ra[i:]) and ra[i] in "_0123456789"
        )
        found.add(next(shared, ""))
        if any(found):  # LSDB names the result after both, so the other's position may be gone
            found.add(f"_{catalog_name.rpartition('_x_')[2]}")
        endings = (ending for ending in found if ending and not _NO_SUFFIX.match(ending))
        return cls(tuple(sorted(endings, key=lambda ending: (-len(ending), ending))))

    def of_column(self, name: str) -> str:
        return next((ending for ending in self.endings if name.endswith(ending)), "")

    def removed_from(self, name: str) -> str:
        return name.removesuffix(self.of_column(name))
