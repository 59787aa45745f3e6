"""Whether a remark would replace a mark, a type or a redshift that its writer has not seen."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from broker.base.errors import FluxbrokerError
from broker.objects.remarks import Remark, Saying, standing_of


class Seen(BaseModel):
    """What the writer believes to hold of the object. Notes accumulate, so they cannot conflict."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    mark: str | None = None
    type: str | None = None
    redshift: float | None = None

    @classmethod
    def of(cls, facts: Mapping[str, Any]) -> Self:
        return cls(mark=facts["mark"], type=facts["team_type"], redshift=facts["team_redshift"])


NOTHING_SEEN = Seen()


def overruled(
    new: Saying | Remark, earlier: Iterable[Remark], seen: Seen = NOTHING_SEEN
) -> dict[str, Remark]:
    """Find the remark that `new` would replace in each field, unless its value has been seen."""
    found, latest_first = {}, sorted((one for one in earlier if one.stands), reverse=True)
    for field, known in seen:
        wanted = getattr(new, field)
        holder = next((one for one in latest_first if getattr(one, field) is not None), None)
        if holder and wanted is not None and getattr(holder, field) not in (wanted, known):
            found[field] = holder
    return found


def who_said(remarks: Iterable[Remark]) -> str:
    return ", and ".join(f"{one.author} said {one.verdict}" for one in sorted(set(remarks)))


class Conflict(FluxbrokerError):
    """The remark was not stored. To insist, its writer sends it again with `standing` as seen."""

    def __init__(self, in_the_way: Mapping[str, Remark], earlier: Iterable[Remark]) -> None:
        self.in_the_way = in_the_way
        self.standing = Seen.of(standing_of(earlier)._asdict())
        super().__init__(f"meanwhile, {who_said(in_the_way.values())}")

    def split(self, saying: Saying) -> tuple[dict[str, Any], dict[str, Any]]:
        """Divide the saying's fields into the contested ones and the rest."""
        fields, said = set(self.in_the_way), saying.model_dump(exclude_none=True)
        if fields & (of_one_spectrum := {"type", "redshift"}):
            fields |= of_one_spectrum
        return (
            {name: value for name, value in said.items() if name in fields},
            {name: value for name, value in said.items() if name not in fields},
        )
