import pytest

from broker.base.errors import FluxbrokerError
from broker.photometry.times import datetime_from_mjd, parse_time


@pytest.mark.parametrize(
    "text", ["2023-02-25", "2023/02/25", "2023/2/25", "25 Feb 2023", "2023-02-25T01:00+01:00"]
)
def test_a_date_is_utc_and_an_mjd_is_tai(text):
    assert parse_time(text) == pytest.approx(60_000 + 37 / 86_400, abs=1e-9)
    assert f"{datetime_from_mjd(parse_time(text) + 1e-8):%F %T}" == "2023-02-25 00:00:00"


def test_a_date_that_could_be_read_two_ways_is_refused():
    with pytest.raises(FluxbrokerError, match="year first"):
        parse_time("01/02/2024")
