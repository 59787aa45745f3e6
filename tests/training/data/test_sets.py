from collections import Counter

import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from broker.base.errors import FluxbrokerError
from broker.photometry.curve import LightCurve
from broker.tables.plain import photometry_frame
from broker.training.data import catalog
from broker.training.data.datasets import Datasets
from broker.training.data.listing import SETS, Use
from broker.training.data.real_sky import class_of_type, read_set
from tests.support import curve_of


@pytest.mark.parametrize(
    ("types", "label"),
    [
        (["Ia-91T"], "Ia"),
        (["IIb", "II P"], "II"),
        (["Ib/c"], "Ibc"),
        (["Ia", "II"], None),
        (["Candidate"], None),
    ],
)
def test_catalogue_types_go_by_prefix_and_conflicts_are_dropped(types, label):
    found = catalog.label_of({"claimedtype": [{"value": name} for name in types]})
    assert (found and found[0]) == label


def test_catalogue_magnitudes_become_ab_fluxes_without_limits_or_models():
    point = {"time": "50000", "magnitude": "21.4"}
    rows = [
        point | {"band": "r"},
        point | {"band": "I"},
        point | {"band": "g", "upperlimit": True},
        point | {"band": "B", "model": "1"},
    ]
    np.testing.assert_allclose(
        catalog.curve_of({"photometry": rows}).flux_njy, [1e4, 1e4 * 10 ** (-0.4 * 0.45)]
    )


def test_a_flat_stretch_long_after_the_supernova_is_trimmed():
    host = LightCurve.of([60_400, 60_410, 60_420], [5e3] * 3, [5e3] * 3, [100] * 3, [True] * 3)
    assert catalog.trim(curve_of().merged(host)) == curve_of()


def test_no_test_object_is_trained_on_under_any_name(data):
    sets = Datasets(data)
    for split in (sets.catalog, sets.ztf, sets.plasticc, sets.wfd, sets.elasticc):
        parts = [
            {item.object_id for item in part}
            for part in (split.train, split.validation, split.test)
        ]
        assert len(set.union(*parts)) == sum(map(len, parts))
    assert all(
        int(item.object_id) % 5 for item in (*sets.plasticc.train, *sets.plasticc.validation)
    )

    real = sets.real.values()
    taught = [item for split in real for item in (*split.train, *split.validation)]
    tested = [item for split in real for item in split.test]

    def names(objects):
        return {name for item in objects for name in (item.object_id, *item.aliases)}

    def places(objects):
        return SkyCoord([i.context.position for i in objects if i.context.position], unit="deg")

    assert names(taught).isdisjoint(names(tested))
    assert places(taught).match_to_catalog_sky(places(tested))[1].arcsec.min() > 3
    assert {item.context.redshift_source for item in tested}.isdisjoint({"user", "survey"})
    assert len(sets.catalog.test) == pytest.approx(len(sets.catalog.train) * 25 / 60, abs=3)

    moved = Counter(item.label for item in sets.used_as(Use.FOLLOWED, "train"))
    assert min(moved[label] for label in ("Ia", "Ibc", "II", "IIn", "SLSN-I", "TDE")) > 10
    assert (len(sets.real["rubin_typed"].test), sets.real["rubin_typed"].train) == (99, [])
    assert not any(
        visits.flux_njy.any() or not visits.detected.all() for visits in sets.rubin_visits
    )
    assert {item.weight for item in sets.real["deep_ii"].train} == {SETS["deep_ii"].weight}


def test_an_optional_set_that_is_absent_is_named_and_any_other_is_refused(tmp_path, caplog):
    assert Datasets(tmp_path).as_published("stripped").train == []
    assert "going on without stripped" in caplog.text
    with pytest.raises(FluxbrokerError, match="deep_ia_lightcurves"):
        Datasets(tmp_path).as_published("deep_ia")


def test_a_sets_table_may_give_any_fact_but_those_that_tell_its_label(tmp_path):
    photometry_frame("a", curve_of()).to_csv(tmp_path / "own_lightcurves.csv.xz", index=False)
    (tmp_path / "own_objects.csv").write_text(
        "object_id,label,type,ra,dec,sgscore1,parallax_mas,tns_type\na,SN,SN Ia,1,2,0.5,3,SN Ia\n"
    )
    (item,) = read_set(tmp_path, "own")
    assert item.context.known == {"ra": 1, "dec": 2, "star_score": 0.5, "parallax_mas": 3}


@pytest.mark.parametrize(
    ("published", "label"),
    [
        ("SN Iax[02cx-like]", "Iax"),
        ("SN IIn", "IIn"),
        ("SN IIb", "II"),
        ("SNIbc", "Ibc"),
        ("SN I", "SN"),
    ],
)
def test_published_types_become_classes(published, label):
    assert class_of_type(published) == label
