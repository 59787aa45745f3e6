import pytest

from broker.base.errors import FluxbrokerError
from broker.photometry.times import datetime_from_mjd, parse_time


@pytest.mark.parametrize(
    "text", ["2023-02-25", "2023/02/25", "2023/2/25", "25 Feb 2023", "2023-02-25T01:00+01:00"]
)
def test_a_date_is_utc_and_an_mjd_is_tai(text):
    assert parse_time(text) == pytest.approx(60_000 + 37 / 86_400, abs=1e-9)
    assert f"{datetime_from_mjd(parse_time(text) + 1e-8):%F %T}" == "2023-02-25 00:00:00"


@pytest.mark.parametrize("zone", [" UTC", " utc.", "UTC", " UT", "\N{NO-BREAK SPACE}GMT"])
def test_a_time_is_read_as_the_pages_print_it(zone):
    for text in ("2023-02-25", "2023-02-25 03:04", "2023-02-25 03:04:05", "2023-02-25T03:04"):
        assert parse_time(text + zone, end_of_day=True) == parse_time(text, end_of_day=True)
    assert parse_time("MJD 60000.1278") == 60_000.1278
    with pytest.raises(FluxbrokerError, match="cannot read"):
        parse_time(f"2023-02-25 03:04+02:00{zone}")


def test_a_date_that_could_be_read_two_ways_is_refused():
    with pytest.raises(FluxbrokerError, match="year first"):
        parse_time("01/02/2024")
