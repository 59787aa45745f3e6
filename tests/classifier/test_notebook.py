import numpy as np
import pandas as pd
import pytest

import broker
from broker.tables.plain import photometry_frame
from tests.support import curve_of

TABLE = pd.concat([photometry_frame("a", curve_of()), photometry_frame("b", curve_of(8))])


def test_each_nights_answer_is_that_of_the_points_so_far():
    nights = broker.history(TABLE, object_id="a")
    assert nights.mjd.tolist() == curve_of().mjd.tolist()
    for night in (3, 23):
        assert nights.p_Ia[night] == broker.classify(TABLE[: night + 1]).p_Ia[0]


def test_no_night_knows_a_later_nights_score_or_template():
    own = TABLE.query("object_id == 'a'")
    own = own.assign(
        real_bogus=np.where(own.index < 10, 0.1, 0.9), template_flux_njy=1e3 * own.index
    )
    nights = broker.history(own)
    for night in (5, 9, 10, 23):
        assert nights.p_Ia[night] == broker.classify(own[: night + 1]).p_Ia[0]
    assert (
        nights.reason[5:10].str.contains("score is 0.10").all() and nights.reason[10:].isna().all()
    )


def test_a_score_for_the_whole_object_counts_only_on_the_last_night():
    metadata = pd.DataFrame({"object_id": ["a"], "real_bogus": [0.1]})
    for given in ((TABLE, metadata), (TABLE.assign(real_bogus=0.1),)):
        reasons = broker.history(*given, object_id="a").reason
        assert reasons[:-1].isna().all() and "score is 0.10" in reasons.iloc[-1]


def test_the_fit_passes_through_the_points():
    fitted = broker.fit(TABLE, object_id="a", step_days=0.1).query("band == 'lsstr'")
    points = TABLE.query("object_id == 'a' and band == 'lsstr'")
    np.testing.assert_allclose(
        np.interp(points.mjd, fitted.mjd, fitted.flux), points.flux, atol=600
    )
    assert fitted.mag.min() == pytest.approx(31.4 - 2.5 * np.log10(fitted.flux.max()))


def test_a_plot_is_of_one_object():
    assert broker.plot(TABLE, object_id="b").get_suptitle().startswith("b: ")
    with pytest.raises(broker.FluxbrokerError, match="several objects: name one"):
        broker.plot(TABLE)


def test_a_redshift_that_is_set_aside_is_named():
    bright = TABLE.assign(flux=TABLE.flux * 1e3, flux_err=TABLE.flux_err * 1e3)
    metadata = pd.DataFrame({"object_id": ["a"], "redshift": 1.0, "redshift_source": "survey"})
    last = broker.history(bright, metadata, object_id="a").iloc[-1]
    whole = broker.classify(bright, metadata).iloc[0]
    assert pd.isna(whole.redshift) and "1" in whole.redshift_set_aside
    assert last.redshift_set_aside == whole.redshift_set_aside
