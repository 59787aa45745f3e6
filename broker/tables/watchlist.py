"""A table of positions on the sky."""

from pathlib import Path

import numpy as np
import pandas as pd

from broker.base.errors import FluxbrokerError
from broker.tables.delimited import Rows, read_rows

_SEXAGESIMAL = r"^([+−-]?)(\d{1,3})[:hd° ]\s*(\d{1,2})[:m' ]\s*(\d{1,2}(?:[.,]\d*)?)[s\"]?$"


def _degrees(rows: Rows, column: str, per_unit: float, limits: tuple[int, int]) -> list[float]:
    sign, *parts = (part for _, part in rows.text(column).str.extract(_SEXAGESIMAL).items())
    whole, minutes, seconds = (part.str.replace(",", ".").astype(float) for part in parts)
    values = (whole + minutes / 60 + seconds / 3600) * np.where(sign.isin(["-", "−"]), -1, 1)
    values *= per_unit
    decimal = values.isna()
    values[decimal] = Rows(rows.source, rows.frame[decimal]).numbers(column)
    why = f"is not an angle from {limits[0]} to {limits[1]} degrees"
    rows.refuse(~pd.Series(values).between(*limits), column, why)
    return list(values)


def read_positions(path: Path) -> list[tuple[float, float]]:
    """`ra` and `dec` in degrees, or as hours and degrees with minutes and seconds."""
    positions: list[tuple[float, float]] = []
    for rows in read_rows(path, key="ra"):
        if "dec" not in rows:
            raise FluxbrokerError(f"{path} has no dec column")
        ra, dec = _degrees(rows, "ra", 15, (0, 360)), _degrees(rows, "dec", 1, (-90, 90))
        positions += zip(ra, dec, strict=True)
    if not positions:
        raise FluxbrokerError(f"{path} has a header but no rows")
    return positions
