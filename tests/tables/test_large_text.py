"""A large block of text has a quicker parser, which must read what the usual one reads."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from broker.base.errors import FluxbrokerError
from broker.tables.containers import text
from broker.tables.conventions.columns import LIGHT_CURVES

ODD_CELLS = (
    *("", "nan", "NaN", "inf", "-Infinity", "1e400", "0x1F", "007", "+5", "-0", "1.", ".5", "1_0"),
    *("true", "False", "TRUE", "1", "0", "N/A", "null", "-", "'=1", "−1", "1e5", "1D3", "\t1"),
    *("2024-01-02", "2024-01-02T03:04:05", "03:04:05", "9007199254740993", "9223372036854775808"),
    *("0.30000000000000004", "g", "é", "a b", '"1"', "#N/A", "1,2"),
)
CELLS = st.sampled_from(ODD_CELLS)
ROWS = st.lists(st.tuples(CELLS, CELLS).map(",".join), min_size=1, max_size=3)


def outcome(body, least_chars):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "LEAST_REGULAR_CHARS", least_chars)
        lines = io.StringIO(f"mjd,band,flux,object_id,other\n60000,g,1,a,\n{body}")
        try:
            (rows,) = (block() for block in text.sheet(lines, "it", LIGHT_CURVES).blocks)
            cells = [rows.text(name).to_dict() for name in ("object_id", "other")]
            return cells, rows.numbers("mjd").tolist(), repr(rows.numbers("other").tolist())
        except FluxbrokerError as error:
            return str(error)


@settings(max_examples=400)
@given(ROWS, st.sampled_from(["\n", "\n\n"]))
def test_both_parsers_read_the_same_cells_and_lines(rows, ending):
    body = "".join(f"60000.1234567890123,g,1.5,{row}{ending}" for row in rows)
    assert outcome(body, least_chars=1) == outcome(body, least_chars=10**9)


def test_a_regular_block_does_not_need_the_usual_parser(monkeypatch):
    monkeypatch.delattr(text, "_any_frame")
    cells, mjds, _ = outcome("60001.5,r,2,007,\n", least_chars=1)
    assert (cells[0], mjds) == ({2: "a", 3: "007"}, [60000.0, 60001.5])
