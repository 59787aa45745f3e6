"""What a detection says of itself reads alike from packets, brokers' messages and tables."""

import json

import fastavro
import pandas as pd
import pytest
from astropy.coordinates import SkyCoord

from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.context.record import TEMPLATE_FACTS
from broker.tables.grouping import CurveReader


def packets_and_alerts(path):
    with path.open("rb") as file:
        packets = list(fastavro.reader(file))
    return zip(packets, Decoder(Schemas()).decode(path.read_bytes()), strict=True)


def arcsec_between(one, other):
    places = [
        SkyCoord(row["ra"], row.get("dec", row.get("decl")), unit="deg") for row in (one, other)
    ]
    return places[0].separation(places[1]).arcsec


def expected_of(sources):
    sources = sorted(sources, key=lambda source: source["midpointMjdTai"])
    latest = {f"template_{source['band']}_njy": source["templateFlux"] for source in sources}
    return (
        dict.fromkeys(TEMPLATE_FACTS.values())
        | latest
        | {
            "extendedness": pd.DataFrame(sources)["extendedness"].dropna().iloc[-1],
            "motion_arcsec": arcsec_between(sources[0], sources[-1]),
        }
    )


def facts_of(context, names):
    return {name: getattr(context, name) for name in names}


def context_in(table):
    reader = CurveReader([table], flux_unit="nJy")
    ((name, _),) = reader
    return reader.context_of(name)


def test_rubins_packets_and_a_table_of_their_sources_agree(data):
    path = data / "alerts/rubin/finkclient_7_alerts.avro"
    pairs = [pair for pair in packets_and_alerts(path) if pair[0]["prvDiaSources"]]
    assert len(pairs) == 5
    for packet, alert in pairs:
        sources = [packet["diaSource"], *packet["prvDiaSources"]]
        expected = expected_of(sources)
        for context in (alert.context, context_in(pd.DataFrame(sources))):
            assert facts_of(context, expected) == pytest.approx(expected, abs=1e-4)


def test_the_stars_of_a_bad_visit_are_no_point_sources(data):
    messages = json.loads((data / "streams/lasair_lsst_kafka.json").read_bytes())
    bad = [one for one in messages if str(one["diaObjectId"]).startswith("1697602")]
    for message in filter(lambda one: "alert" in one, bad):
        (alert,) = Decoder(Schemas()).decode(json.dumps(message).encode())
        expected = expected_of(message["alert"]["diaSourcesList"])
        assert facts_of(alert.context, expected) == pytest.approx(expected, abs=1e-4)
        assert alert.context.extendedness > 0.9


def test_ztfs_packets_give_the_nearest_source_motion_and_asteroids(data):
    seen = set()
    for path in sorted((data / "alerts/ztf").glob("finkclient*.avro")):
        for packet, alert in packets_and_alerts(path):
            own = packet["candidate"]
            earlier = [row for row in packet["prv_candidates"] or () if row["magpsf"]]
            first = min(earlier, key=lambda row: row["jd"], default=None)
            given = {f"nearest_{band}_mag": own[f"s{band}mag1"] for band in "gri"}
            given["asteroid_arcsec"] = own["ssdistnr"]
            given["motion_arcsec"] = arcsec_between(first, own) if first else None
            expected = {name: None if value == -999 else value for name, value in given.items()}
            assert facts_of(alert.context, given) == pytest.approx(expected, abs=1e-4)
            seen |= alert.context.known.keys()
    assert seen >= {"nearest_g_mag", "motion_arcsec"}


def test_a_value_that_every_row_repeats_is_no_measurement_of_a_detection():
    points = {"mjd": [6e4, 6e4 + 1], "band": ["lsstg", "lsstr"], "flux": 900.0, "flux_err": 50.0}
    table = pd.DataFrame(points | {"ra": 10.0, "dec": 5.0, "template_flux_njy": 70.0})
    assert context_in(table).known == {"ra": 10, "dec": 5, "template_flux_njy": 70}
    context = context_in(table.assign(template_flux_njy=[70.0, 90.0], dec=[5, 5 + 0.5 / 3600]))
    assert (context.template_g_njy, context.template_r_njy) == (70, 90)
    assert context.motion_arcsec == pytest.approx(0.5)


def test_a_plain_table_may_give_each_points_template(data):
    table = pd.read_csv(data / "more/rubin_typed_lightcurves.csv.xz", dtype={"object_id": str})
    _, own = next(pair for pair in table.groupby("object_id") if pair[1].band.nunique() > 2)
    latest = own.sort_values("mjd").groupby("band").template_nJy.last()
    expected = {TEMPLATE_FACTS[band]: flux_njy for band, flux_njy in latest.items()}
    assert facts_of(context_in(own), expected) == pytest.approx(expected)
