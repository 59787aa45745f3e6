"""Which redshift holds, and which the models are given."""

from contextlib import closing
from functools import reduce

import pytest
import sqlalchemy as sa
from alembic import command, config
from hypothesis import given
from hypothesis import strategies as st

from broker.base import resources
from broker.classifier.forecaster import Forecaster
from broker.classifier.model import Model
from broker.context import fink, lasair
from broker.context.merging import merged
from broker.context.record import Context
from broker.store import migrate
from broker.store.database import Database
from tests.support import ROOT, curve_of


def told(redshift, source, kind=None, error=None):
    return Context.of(
        redshift=redshift, redshift_source=source, redshift_kind=kind, redshift_err=error
    )


WORST_FIRST = [
    Context(),
    told(0.05, "Sherlock", "photometric"),
    told(0.1, "Fink", "photometric", 0.3),
    told(0.2, "user", "photometric", 0.2),
    told(0.3, "survey", error=0.1),
    told(0.35, "GLADE", "photometric", 0.015),
    told(0.4, "Mangrove"),
    told(0.5, "Sherlock", "spectroscopic"),
    told(0.6, "user"),
]


@given(st.lists(st.sampled_from(WORST_FIRST), min_size=1))
def test_in_any_order_the_best_redshift_holds_with_its_own_error_and_kind(contexts):
    assert reduce(merged, contexts) == max(contexts, key=WORST_FIRST.index)


def test_a_photo_z_replaces_an_earlier_one_from_the_same_source_whatever_its_error():
    revised = told(0.3, "user", "photometric")
    assert merged(told(0.2, "user", "photometric", 0.01), revised) == revised


def test_a_users_redshift_takes_neither_kind_nor_error_from_a_photo_z():
    assert told(0.6, "user").over(WORST_FIRST[1]) == told(0.6, "user")


@pytest.mark.parametrize("source", ["Fink", "sherlock", "user", None])
def test_a_rough_photo_z_reaches_only_a_network_that_reads_its_error(classifier, source):
    context = told(0.25, source, "photometric", 0.12)
    answer, bare = classifier.classify(curve_of(), context), classifier.classify(curve_of())
    assert answer.redshift == 0.25 and answer.probabilities != bare.probabilities
    forecast = Forecaster().forecast(curve_of(), context)
    assert forecast and forecast == Forecaster().forecast(curve_of())
    for older in (Model("paper"), Model(ROOT / "tests/released/0.2.0/model")):
        assert older.classify(curve_of(), context) == older.classify(curve_of())


@pytest.mark.parametrize("context", WORST_FIRST[4:], ids=lambda c: c.redshift_source)
def test_every_other_redshift_reaches_the_network(classifier, context):
    assert classifier.classify(curve_of(), context).redshift == context.redshift


def test_the_other_facts_from_brokers_change_no_answer(classifier):
    context = Context(
        legacy_star_score=0.99,
        sherlock_class="VS",
        parallax_mas=0.5,
        parallax_err_mas=0.2,
        first_seen_mjd=59_000.0,
        tns_type="CV",
    )
    assert classifier.classify(curve_of(), context) == classifier.classify(curve_of())


def test_a_new_host_does_not_keep_the_old_ones_distance():
    older = Context(host_name="NGC 1", host_arcsec=3.0)
    assert merged(older, Context(host_name="NGC 2")) == Context(host_name="NGC 2")
    assert merged(older, Context(host_name="NGC 1")) == older


@pytest.mark.parametrize(
    ("added", "known"),
    [
        ({"tns": "SN II", "tnsclass": "(TNS) SN IIb"}, {"tns_type": "SN IIb"}),
        ({"xm.tns_type": "SN Ia", "tns_type_recomputed": "Unknown"}, {"tns_type": "SN Ia"}),
        ({"tns": "Fail 504", "Plx": float("nan"), "xm.legacydr8_zphot": -0.02}, {}),
        ({"xm.legacydr8_zphot": 0.3, "xm.legacydr8_pstar": 0.99}, {"legacy_star_score": 0.99}),
    ],
)
def test_finks_facts(added, known):
    assert Context.of(**fink.facts_in(added)).known == known


@pytest.mark.parametrize(
    ("row", "redshift"),
    [
        ({"classification": "SN", "z": 0.1, "photoZ": 0.3}, told(0.1, "Sherlock", "spectroscopic")),
        (
            {"sherlock_classifications": "NT", "z": 0, "photoZ": "0.3", "photoZErr": 0.1},
            told(0.3, "Sherlock", "photometric", 0.1),
        ),
        ({"classification": "AGN", "z": 1.5}, Context()),
        ({"classification": "Ia", "z": 0.1}, Context()),  # another annotator's
        ({"z": 0.1}, Context()),  # it could be TNS's
    ],
)
def test_sherlocks_redshift_counts_only_for_a_host(row, redshift):
    assert Context.of(**lasair.facts_in(row)).updated({"sherlock_class": None}) == redshift


def test_the_upgrade_gives_stored_redshifts_their_kind(postgres):
    kinds = {"survey": "photometric", "Sherlock": "spectroscopic", "user": None, "GLADE": None}
    insert = sa.text(
        "INSERT INTO objects (survey, object_id, redshift, redshift_source) "
        "VALUES ('rubin', :source, 0.1, :source)"
    )
    with closing(Database(postgres.new_database())) as database:
        with database.writing() as connection:
            alembic = config.Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", str(resources.MIGRATIONS))
            command.upgrade(alembic, "0004")
            connection.execute(insert, [{"source": source} for source in kinds])
        migrate.upgrade(database)
        with database.reading() as connection:
            rows = connection.execute(sa.text("SELECT redshift_source, redshift_kind FROM objects"))
            assert dict(rows.all()) == kinds
