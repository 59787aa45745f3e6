"""Years of forced photometry, as the services give it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import broker

pytestmark = pytest.mark.filterwarnings("ignore:.*left out")


def test_unedited_downloads_get_their_true_classes(data):
    found = broker.classify(data / "cases/years-of-forced-photometry")
    assert dict(zip(found.object_id, found.top_class, strict=True)) == {
        "SN2017hjy_atlas": "Ia",
        "SN2020znr_ztf": "SLSN-I",
        "SN2023hcp_ztf": "II",
    }


def supernova(mjd, peak_mjd):
    return 900 * np.exp(np.where(mjd < peak_mjd, (mjd - peak_mjd) / 5, (peak_mjd - mjd) / 25))


@settings(max_examples=10)
@given(
    st.sampled_from([58_100, 58_640, 59_500]),
    st.lists(st.sampled_from([0, -150, -1200]), min_size=3, max_size=3),
    st.integers(-30, 30),
)
def test_each_of_atlass_templates_loses_its_own_offset(peak_mjd, offsets, late_days):
    mjd = np.arange(58_050.5, 60_000, 2)
    offset = np.array(offsets)[np.searchsorted([58_417, 58_882 + late_days], mjd)]
    noise = np.random.default_rng(0).normal(0, 5, len(mjd))
    table = pd.DataFrame({"MJD": mjd, "uJy": supernova(mjd, peak_mjd) + offset + noise})
    found = broker.read(table.assign(duJy=5, F="o"))
    np.testing.assert_allclose(found.flux / 1e3 - noise, supernova(mjd, peak_mjd), atol=8)


def test_a_short_download_keeps_its_fluxes():
    mjd = np.arange(59_490.5, 59_700, 2)
    table = pd.DataFrame({"MJD": mjd, "uJy": supernova(mjd, 59_500) + 40, "duJy": 5, "F": "o"})
    np.testing.assert_allclose(broker.read(table).flux / 1e3, table.uJy)


def test_ztfs_warning_of_a_bad_pixel_flags_only_a_blank_between_an_objects_detections():
    table = pd.DataFrame(
        {"forcediffimflux": [0, 900, 1, 800, 700, 1, 2], "object_id": [*"aaaaabb"]}
    )
    table["jd"] = 2_460_000.5 + np.array([0, 2, 4, 6, 8, 4, 5])
    table["procstatus"] = ["56", "56", "56,57", "56", "61", "56", "56"]
    found = broker.read(table.assign(filter="ZTF_g", forcediffimfluxunc=10, zpdiff=26))
    assert found.flagged.tolist() == [False, False, True, False, True, False, False]
