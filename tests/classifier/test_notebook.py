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


def test_the_fit_passes_through_the_points():
    fitted = broker.fit(TABLE, object_id="a", step_days=0.1).query("band == 'lsstr'")
    points = TABLE.query("object_id == 'a' and band == 'lsstr'")
    np.testing.assert_allclose(
        np.interp(points.mjd, fitted.mjd, fitted.flux), points.flux, atol=600
    )
    assert fitted.mag.min() == pytest.approx(31.4 - 2.5 * np.log10(fitted.flux.max()))


def test_a_plot_is_of_one_object():
    assert broker.plot(TABLE, object_id="b").get_suptitle().startswith("b: ")
    with pytest.raises(broker.FluxbrokerError, match="2 objects: name one"):
        broker.plot(TABLE)
