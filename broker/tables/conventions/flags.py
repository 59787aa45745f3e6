"""Columns that say which rows are unsound. Each is understood, or else the table is refused."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from broker.base.arrays import Bools, Ints
from broker.photometry.quality import RUBIN_FLAGS, RUBIN_RELEASE_FLAGS
from broker.tables.conventions.columns import role_of
from broker.tables.rows import BLANKS, Rows, column_name

OUR_FLAG = "flagged"  # whoever gives this column has dealt with any that are not known
RUBIN_COLUMNS = tuple(map(column_name, (*RUBIN_FLAGS, *RUBIN_RELEASE_FLAGS)))
# In ZTF's release of type Ia (Rigault et al. 2025): no error, a poor fit, clouds, a fault in the
# image, and a shallow image. These are the cuts of its own reader. The other bits are no faults.
ZTF_IA_BAD_BITS = 1 | 2 | 4 | 8 | 16
_ZTF_IA_COLUMNS = {"flag", "field_id", "rcid"}

# These two are matched with a name that has lost its underscores.
_TRUE_IF_BAD = re.compile(
    r"(is)?(flagged|bad|reject(ed)?|outlier|excluded?|ignored?|masked|saturated|poorconditions)"
)
_TRUE_IF_GOOD = re.compile(r"(is)?(good|valid|ok|usable|use|keep)")
_LIKE_A_FLAG = re.compile(
    r"flag|qual(ity|$|_)|mask|outlier|reject|exclu|saturat|infobits|procstatus|^[fq]_.*(mag|flux)$"
    r"|(\b|_)(dq|qc|qa|qf|(is)?(bad|good|valid)|clip(ped)?|warn(ings?)?)(_|\b)|^status$"
)
_OF_THE_OBJECT = re.compile(
    r"z(spec|phot)?_?(flag|qual)|.*(redshift|host|class|type|spec|photo_?z)"
)
_GOOD_WORDS = {*BLANKS, "0", "0.0", "0,0", "false", "f", "no", "n", "good", "ok"}
_BAD_WORD = "bad"


def is_flag(name: str) -> bool:
    """Whether a column's name suggests that it judges the rows."""
    if name in RUBIN_COLUMNS or _is_true_or_false(name):
        return True
    return bool(_LIKE_A_FLAG.search(name)) and not (_OF_THE_OBJECT.match(name) or role_of(name))


def flags_among(names: Iterable[str], own: str) -> list[str]:
    """Those that the table's format leaves to this module. `own` is a pattern for the others."""
    return [n for n in names if is_flag(n) and (_is_true_or_false(n) or not re.fullmatch(own, n))]


def flagged_by(rows: Rows, names: Iterable[str]) -> Bools:
    flagged = np.zeros(len(rows), bool)
    for name in filter(rows.__contains__, names):
        flagged |= _flagged_by(rows, name)
    return flagged


def _is_true_or_false(name: str) -> bool:
    bare = name.replace("_", "")
    return bool(_TRUE_IF_BAD.fullmatch(bare) or _TRUE_IF_GOOD.fullmatch(bare))


def _flagged_by(rows: Rows, name: str) -> Bools:
    if name in RUBIN_COLUMNS or _is_true_or_false(name):
        bad = 0 if _TRUE_IF_GOOD.fullmatch(name.replace("_", "")) else 1
        return np.asarray(rows.flags(name) == bad)
    if name == "catflags":  # the release notes' cut for ZTF's clean points
        return rows.numbers(name) > 0
    if name == "flag" and set(rows.frame.columns) >= _ZTF_IA_COLUMNS:
        return np.asarray(_whole_numbers(rows, name) & ZTF_IA_BAD_BITS > 0)
    words = rows.each(name, lambda text: text.str.lower())
    if OUR_FLAG not in rows:
        rows.refuse(
            ~words.isin([*_GOOD_WORDS, _BAD_WORD]),
            name,
            "may mark a bad point, and its meaning is not known: add a column `flagged` that is "
            "true for the points to leave out, or remove this column to fit them all",
        )
    return np.asarray(words == _BAD_WORD)


def _whole_numbers(rows: Rows, name: str) -> Ints:
    numbers = np.nan_to_num(rows.numbers(name))
    is_odd = (numbers < 0) | (numbers % 1 != 0)
    rows.refuse(pd.Series(is_odd, rows.frame.index), name, "is not a sum of flags")
    return numbers.astype(np.int64)
