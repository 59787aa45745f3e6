import pytest
from astropy.coordinates import SkyCoord
from hypothesis import given
from hypothesis import strategies as st

from broker.base.errors import FluxbrokerError
from broker.context.angles import parse_position, sexagesimal
from broker.context.dust import galactic_latitude
from broker.objects.filters import Filter
from broker.objects.selection import Selection

RA, DEC = 15 * (3 / 60 + 15.4 / 3600), 16 + 8 / 60 + 44 / 3600


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("00:03:15.4 +16:08:44", 1),
        ("00:03:15.4+16:08:44", 1),
        ("00 03 15.4 16 08 44", 1),
        ("00h03m15.4s +16d08m44s", 1),
        ("00h 03m 15.4s, −16° 08\N{PRIME} 44″", -1),
        ("00:03:15.4,-16:08:44", -1),
        ("00:03:15,4\t–16:08:44,0", -1),
        ("RA = 00:03:15.4, Dec = +16:08:44 (J2000)", 1),
        ("J000315.4+160844", 1),
        ("0.8141667, −16.1455556", -1),
        ("0.8141667,16.1455556", 1),
        ("0,8141667 16,1455556", 1),
        ("0.8141667°\N{NO-BREAK SPACE}+16.1455556°", 1),
        ("0.8141667 +16:08:44", 1),
        ("0d48m51s 16d08m44s", 1),
    ],
)
def test_a_position_is_read_as_people_paste_it(text, sign):
    expected = [pytest.approx((RA, sign * DEC), abs=1e-6)]
    assert Selection(position=text).centres == expected
    assert Filter(topic="t", positions=[text]).centres == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "12",
        "25:00:00 +10:00:00",
        "10:61:00 +10:00:00",
        "10 91",
        "-5 10",
        "1 2 3",
        "1.5 2 3 4",
        "M31",
    ],
)
def test_what_is_no_position_is_refused(text):
    with pytest.raises(FluxbrokerError, match="give a position"):
        parse_position(text)


def test_one_angle_may_be_sexagesimal_and_keeps_the_sign_of_zero_degrees():
    assert Selection(ra="12 00 00", dec="−00:30:00").centres == [(180.0, -0.5)]
    assert Selection(ra="12", dec="1e-3").centres == [(12.0, 0.001)]
    with pytest.raises(FluxbrokerError, match="position: a radius needs one"):
        Selection.of(radius_arcsec=2)


@given(st.floats(0, 360, exclude_max=True), st.floats(-90, 90))
def test_written_positions_read_back_and_agree_with_astropy(ra, dec):
    text, place = (
        f"{sexagesimal(ra, 'ra')} {sexagesimal(dec, 'dec')}",
        SkyCoord(ra, dec, unit="deg"),
    )
    assert ":60" not in text
    assert SkyCoord(text, unit=("hourangle", "deg")).separation(place).arcsec < 0.1
    assert SkyCoord(*parse_position(text), unit="deg").separation(place).arcsec < 0.1
    assert galactic_latitude(ra, dec) == pytest.approx(place.galactic.b.deg, abs=1e-4)
