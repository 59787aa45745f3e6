"""LSDB's `crossmatch` puts a suffix on the names of the columns."""

import lsdb
import pandas as pd
import pytest

import broker
from tests.archive.catalogs import assert_same, catalog_of, computed, nest_of, places, plain_points

pytestmark = pytest.mark.filterwarnings("ignore:.*(suffix|margin)")


def test_a_stored_crossmatch_keeps_its_ids_and_gives_its_redshifts(data):
    control, matched, total = (
        lsdb.open_catalog(data / "cases/hats-crossmatched" / name)
        for name in ("control", "with_diff", "total_only")
    )
    found, hosts = computed(matched), matched.compute(progress_bar=False)
    assert found["object_id"].tolist() == computed(control)["object_id"].tolist()
    assert found["redshift"].tolist() == hosts["redshift_hosts"].tolist()
    assert set(found["top_class"]) == {"Ia"}
    with pytest.raises(broker.FluxbrokerError, match="needs psfDiffFlux"):
        broker.classify_catalog(total)


@pytest.mark.parametrize(
    ("options", "as_lists", "hosts_first"),
    [
        ({"suffixes": ("_sn", "_galaxy")}, False, False),
        ({"suffixes": ("_sn", "_galaxy")}, True, False),
        ({"suffixes": ("_galaxy", "_sn")}, False, True),
        ({"suffixes": ("", "_galaxy")}, False, False),
        ({"suffixes": ("_a", "_b"), "suffix_method": "overlapping_columns"}, False, False),
    ],
)
def test_any_crossmatch_gives_the_answers_of_classify(options, as_lists, hosts_first):
    flat, objects = plain_points(3), places(list("012"))
    galaxies = objects.assign(
        object_id=list("xyz"), ra=objects["ra"] + 1e-4, redshift=0.2, z_mag=20
    )
    nest = nest_of(flat, objects)
    columns = dict(zip(nest.type.names, nest.flatten(), strict=True)) if as_lists else {"lc": nest}
    curves, hosts = catalog_of(objects, **columns), catalog_of(galaxies)
    left, right = (hosts, curves) if hosts_first else (curves, hosts)
    found = computed(left.crossmatch(right, **options))
    assert_same(found, broker.classify(flat, objects.assign(redshift=0.2)))


def test_a_users_flag_beside_rubins_columns_is_read():
    objects = places(["0"])
    flat = plain_points(1).drop(columns="zp")
    flat = flat.rename(
        columns={"mjd": "midpointMjdTai", "flux": "psfFlux", "flux_err": "psfFluxErr"}
    )
    flat["flagged"] = pd.Series(flat.index < 4)
    found = computed(catalog_of(objects, diaSource=nest_of(flat, objects)))
    assert found["n_points"].item() == len(flat) - 4
