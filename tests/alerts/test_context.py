"""What packets say beyond their fluxes, and how it is published."""

import fastavro
import pytest
from pydantic.alias_generators import to_camel

from broker.alerts import classification
from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.context.record import FACT_TYPES
from tests.support import alerts_of, answered, container, curve_of, packets_of, record_schema


def decoded(data):
    return Decoder(Schemas()).decode(data)


def records(path):
    with path.open("rb") as file:
        reader = fastavro.reader(file)
        return reader.writer_schema, list(reader)


@pytest.fixture
def ztf(data):
    """Reads a real packet of a supernova's 13th detection, after changes to it."""
    schema, (record,) = records(data / "cases/forced-procstatus/input.avro")
    schema["fields"] += record_schema("fink", tns="string", cdsxmatch="string")["fields"]

    def read(candidate={}, **changes):  # noqa: B006
        changed = record | {"tns": "", "cdsxmatch": "Unknown"} | changes
        changed["candidate"] = record["candidate"] | candidate
        return decoded(container(schema, [changed]))[0]

    read.record = record
    return read


def test_an_old_variable_on_a_star_says_so(data):
    alerts = decoded((data / "alerts/ztf/finkclient_3_alerts.avro").read_bytes())
    (context,) = (alert.context for alert in alerts if alert.object_id == "ZTF19abbpaqb")
    facts = ("real_bogus", "nearest_arcsec", "star_score", "first_seen_mjd", "n_times_seen")
    assert [getattr(context, name) for name in facts] == pytest.approx(
        [0.223, 0.599, 0.992, 58482.116, 13], abs=1e-3
    )


def test_the_older_score_stands_in_for_drb_and_minus_999_is_unknown(ztf):
    context = ztf({"drb": None, "rb": 0.5, "sgscore1": -999.0, "distpsnr1": -999.0}).context
    assert (context.real_bogus, context.star_score, context.nearest_arcsec) == (0.5, None, None)


def test_finks_tns_types_are_kept(data):
    path = data / "alerts/ztf/finkclient_31_alerts.avro"
    types = [alert.context.tns_type for alert in decoded(path.read_bytes())]
    assert types == [record["tns"] or None for record in records(path)[1]]
    assert {"SN Ia", "SN II", None} == set(types)


@pytest.mark.parametrize(
    ("simbad", "arcsec", "known"),
    [
        ("RRLyr", 0.1, "RRLyr in SIMBAD"),
        ("QSO", 0.1, "QSO in SIMBAD"),
        ("QSO", 1.4, None),
        ("Galaxy", 0.1, None),
        ("SN", 0.1, None),
        ("Fail 503", 0.1, None),
    ],
)
def test_finks_simbad_match_counts_where_it_excludes_a_supernova(ztf, simbad, arcsec, known):
    assert ztf({"distpsnr1": arcsec}, cdsxmatch=simbad).context.known_as == known


def test_forced_points_with_a_warning_are_flagged(data):
    faulty, control = (
        decoded((data / f"cases/forced-procstatus/{name}.avro").read_bytes())[0].curve
        for name in ("input", "control")
    )
    assert faulty.flagged.sum() == 6 and not control.flagged.any()
    assert faulty.unflagged() == control


@pytest.mark.parametrize(
    ("status", "n_flagged"),
    [("0", 0), (None, 0), ("57", 0), ("57,58", 0), ("59", 6), ("56,57", 6), ("56,57,61", 6)],
)
def test_a_warning_that_leaves_the_flux_alone_is_no_flag(ztf, status, n_flagged):
    forced = [point | {"procstatus": status} for point in ztf.record["fp_hists"]]
    assert ztf(fp_hists=forced).curve.flagged.sum() == n_flagged


def test_a_passing_asteroid_does_not_silence_an_established_object(data):
    (alert,) = decoded((data / "cases/asteroid-passes/input.avro").read_bytes())
    assert alert.skipped is None and not alert.curve.flagged.any()


def test_a_bright_asteroid_spoils_that_point_and_alone_is_skipped(ztf):
    asteroid = {"ssnamenr": "4", "ssdistnr": 1.0, "ssmagnr": 13.5}
    passing = ztf(asteroid, fp_hists=None)
    assert passing.skipped is None
    assert passing.curve.mjd[passing.curve.flagged].tolist() == [passing.mjd]
    tonight = ztf.record["candidate"]["jd"] - 0.5
    recent = [p for p in ztf.record["prv_candidates"] if p["jd"] > tonight or not p["magpsf"]]
    assert ztf(asteroid, prv_candidates=recent).skipped == "solar_system"


def test_rubins_flags_scores_and_finks_matches_are_read(data):
    schema, (record, *_) = records(data / "alerts/rubin/finkclient_7_alerts.avro")
    sound = {name: False for name, value in record["diaSource"].items() if value is True}
    record |= {"prvDiaSources": None, "prvDiaForcedSources": None}
    record["xm"] |= {"simbad_otype": "RR*", "tns_fullname": "AT 2030a", "tns_type": "nan"}

    def read(flag):
        source = record["diaSource"] | sound | {flag: True}
        return decoded(container(schema, [record | {"diaSource": source}]))[0]

    for flag in ("psfFlux_flag", "pixelFlags_saturatedCenter", "pixelFlags_cr"):
        assert read(flag).curve.flagged.tolist() == [True]
    for flag in ("shape_flag", "isNegative", "pixelFlags_saturated", "isDipole"):
        assert read(flag).curve.flagged.tolist() == [False]
    context = read("shape_flag").context
    assert (context.real_bogus, context.n_times_seen) == (record["diaSource"]["reliability"], 346)
    assert (context.known_kind, context.tns_name, context.tns_type) == ("star", "AT 2030a", None)


def test_the_replay_is_simulated_and_already_free_of_dust():
    (packet,) = packets_of({"1": curve_of(1)}, {"1": 0.3})
    context = decoded(packet.data)[0].context
    assert (context.simulated, context.mwebv, context.redshift_source) == (True, 0, "survey")


def test_elasticc_is_simulated_with_dust_of_its_own(data):
    schema, (record,) = records(next((data / "alerts/elasticc").glob("*.avro")))
    record["diaObject"]["mwebv"] = 0.25
    context = decoded(container(schema, [record]))[0].context
    assert (context.simulated, context.mwebv) == (True, 0.25)


def test_every_fact_is_published(classifier):
    facts = {name: "x" if kind is str else 0.5 for name, kind in FACT_TYPES.items()} | {
        "first_seen_mjd": 6e4,
        "simulated": True,
        "known_kind": "star",
        "redshift_kind": "photometric",
    }
    (answer,) = answered(alerts_of(curve_of(5), **facts)[-1:], classifier)
    message = classification.Encoding().encode(answer)
    record = classification.decode(message)
    published = {"ra": record["ra"], "dec": record["dec"]} | record["context"]
    assert published | record["moreContext"] == {to_camel(n): value for n, value in facts.items()}
    assert len(record["context"]) == 15  # as released: a field more would garble the forecast


def test_a_bad_pixel_is_no_flag_on_a_real_flux_or_before_the_first_detection(ztf):
    warned = next(point for point in ztf.record["fp_hists"] if point["procstatus"] == "56")
    first = min(point["jd"] for point in ztf.record["prv_candidates"] if point["magpsf"])
    bright = warned | {"forcediffimflux": 30 * warned["forcediffimfluxunc"]}
    n_points = len(ztf(fp_hists=None).curve)
    for point, n_flagged in ((warned, 1), (bright, 0), (warned | {"jd": first - 2.2}, 0)):
        curve = ztf(fp_hists=[point]).curve
        assert (len(curve), curve.flagged.sum()) == (n_points + 1, n_flagged)


@pytest.mark.parametrize(
    ("entry", "known_as"),
    [("QRX", "QRX in Milliquas"), ("A", "A in Milliquas"), ("NX", None), ("q", None), (None, None)],
)
def test_finks_milliquas_match_names_an_agn_even_when_simbad_fails(data, entry, known_as):
    schema, (record, *_) = records(data / "alerts/rubin/finkclient_7_alerts.avro")
    kinds = {"milliquas_type": ["string", "null"], "milliquas_redshift": "float"}
    matches = next(field for field in schema["fields"] if field["name"] == "xm")
    matches["type"] = record_schema("xm", simbad_otype="string", **kinds)
    record["xm"] = {"simbad_otype": "Fail", "milliquas_type": entry, "milliquas_redshift": 1.2}
    context = decoded(container(schema, [record]))[0].context
    assert (context.known_kind, context.known_as) == (known_as and "AGN", known_as)
    assert context.redshift is None
