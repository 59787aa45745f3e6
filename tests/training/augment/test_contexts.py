import numpy as np
import pytest

from broker.context.record import FACTS, Context
from broker.training.augment import contexts
from broker.training.data.samples import Labelled
from tests.support import curve_of

KNOWN = Context.of(
    ra=10,
    dec=20,
    redshift=0.05,
    host_arcsec=2,
    nearest_arcsec=1,
    first_seen_mjd=59_999,
    n_times_seen=30,
    real_bogus=0.9,
    asteroid_arcsec=2,
    tns_type="SN Ia",
)


def borrowed(facts):
    """A host, and a hundred packets."""
    curve, rng = curve_of(), np.random.default_rng(0)
    pool = contexts.Contexts([Labelled("1", "Ia", curve, KNOWN.updated(facts), 0.05)])
    packets = (pool.packet_like("Ia", curve, curve, rng) for _ in range(100))
    return pool.host_like("Ia", 0.05, rng), [contexts.partly_known(one, rng) for one in packets]


def test_a_fact_that_has_no_rule_comes_with_the_host_or_with_most_packets():
    host, packets = borrowed({"host_name": "M100", "parallax_mas": 3.0})
    assert (host.host_name, host.parallax_mas) == ("M100", None)
    assert {packet.host_name for packet in packets} == {None}
    given = [packet.parallax_mas for packet in packets]
    assert set(given) == {3.0, None}
    assert given.count(None) == pytest.approx(100 * contexts.FACT_MISSING, abs=10)


def test_no_example_has_a_fact_from_which_labels_were_made():
    host, packets = borrowed({})
    assert not any(contexts.WITHHELD_FACTS & own.known.keys() for own in (host, *packets))
    assert FACTS.keys() >= contexts.WITHHELD_FACTS | contexts.DRAWN_FACTS
