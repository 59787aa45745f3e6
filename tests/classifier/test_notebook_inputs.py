"""What people have at hand in a notebook: arrays, a broker's reply, and one redshift."""

import json

import astropy.units as u
import pandas as pd
import pytest

import broker
from broker.tables.plain import photometry_frame
from tests.support import curve_of

POINTS = photometry_frame("a", curve_of())
ARRAYS = {name: POINTS[name].to_numpy() for name in ("mjd", "band", "flux", "flux_err")}


def test_dir_shows_every_public_name():
    assert {"classify", "read", "Client", *broker.__all__} <= set(dir(broker))


@pytest.mark.parametrize(
    "given",
    [
        ARRAYS | {"zp": 31.4},
        {name: list(column) for name, column in ARRAYS.items()} | {"flux_unit": "nJy"},
        ARRAYS | {name: ARRAYS[name] / 1e3 * u.uJy for name in ("flux", "flux_err")},
        POINTS.to_dict("records"),
        POINTS.to_dict(),
    ],
    ids=["arrays", "lists", "quantities", "records", "as pandas gives it"],
)
def test_columns_and_records_are_read_as_a_table_is(given):
    columns = ["mjd", "band", "flux", "flux_err"]
    pd.testing.assert_frame_equal(broker.read(given)[columns], broker.read(POINTS)[columns])


def test_a_list_of_dicts_of_arrays_is_several_objects():
    assert broker.read([ARRAYS, ARRAYS], flux_unit="nJy")["object_id"].nunique() == 2


@pytest.mark.parametrize("flux", [[1.0, 2.0], [1.0, 2.0] * u.uJy])
def test_columns_of_different_lengths_are_refused(flux):
    with pytest.raises(broker.FluxbrokerError, match="length"):
        broker.read(ARRAYS | {"flux": flux}, flux_unit="nJy")


@pytest.mark.parametrize(
    "name",
    ["fink_api_ZTF19aaosfcb.json", "lasair_ZTF23aabplmy.json", "lasair_170019695992242795.json"],
)
def test_a_brokers_parsed_reply_is_read_as_its_file_is(name, data):
    path = data / "exports" / name
    pd.testing.assert_frame_equal(broker.read(json.loads(path.read_text())), broker.read(path))


def test_one_redshift_is_taken_as_in_the_metadata_and_outranks_it():
    def metadata(redshift):
        return pd.DataFrame({"object_id": ["a"], "redshift": [redshift], "mwebv": [0.1]})

    expected = broker.classify(POINTS, metadata(0.2))
    pd.testing.assert_frame_equal(broker.classify(POINTS, metadata(0.05), redshift=0.2), expected)
    both = pd.concat([POINTS.assign(object_id="b"), POINTS])
    nights = broker.history(both, metadata(0.05), object_id="a", redshift=0.2)
    assert nights["p_Ia"].iloc[-1] == pytest.approx(expected["p_Ia"][0])
    with pytest.raises(broker.FluxbrokerError, match="for one light curve, and there are 2"):
        broker.classify(both, redshift=0.2)


@pytest.mark.parametrize("redshift", [0, -0.1, 99, float("nan"), "0.1", True])
def test_an_impossible_redshift_is_refused(redshift):
    with pytest.raises(broker.FluxbrokerError, match="redshift: give a number"):
        broker.classify(POINTS, redshift=redshift)
