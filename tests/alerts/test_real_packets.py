import csv
import gzip
import io
import json

import fastavro
import numpy as np
import pytest

from broker.alerts import classification
from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.photometry.bands import ZTF_AA, wavelength_of
from broker.photometry.curve import LightCurve
from tests.support import alerts_of, answered, body, curve_of, flagged_point, fluxbroker


@pytest.fixture(scope="module")
def folder(data):
    return data / "alerts"


@pytest.fixture(scope="module")
def expected(folder):
    return list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))


def test_inspect_gives_the_expected_values_for_every_packet(folder, expected):
    files = dict.fromkeys(folder / row["file"] for row in expected)
    output = fluxbroker("inspect", *files, "--schemas", folder / "schemas", "--json").stdout
    for row, line in zip(expected, output.splitlines(), strict=True):
        alert = json.loads(line)
        reason = (
            "solar_system"
            if row["solar_system"] == "true"
            else None
            if row["object_id"]
            else "no_object_id"
        )
        assert alert.get("skipped") == reason
        for name in ("survey", "object_id", "alert_id", "band"):
            assert (alert[name] or "") == row[name]
        for name in ("ra", "dec", "mjd"):
            assert alert[name] == pytest.approx(float(row[name]), abs=1e-8, rel=0)
        scale = 36.3078 if row["survey"] == "elasticc" else 1
        for name in ("flux", "flux_err"):
            assert alert[name] == pytest.approx(scale * float(row[name]), rel=1e-6)


def _ztf_points(record):
    for i, p in enumerate([record["candidate"], *(record["prv_candidates"] or [])]):
        place = p["jd"] - 2400000.5 + 37 / 86400, ZTF_AA[p["fid"] - 1]
        if p["magpsf"] is not None:
            flux = 10 ** (0.4 * (31.4 - p["magpsf"]))
            yield (
                *place,
                flux * (-1 if p["isdiffpos"] in "f0" else 1),
                flux * p["sigmapsf"] / 1.0857362,
                True,
            )
        elif i and p["diffmaglim"] > 0:
            yield *place, 0, 10 ** (0.4 * (31.4 - p["diffmaglim"])) / 5, False
    for p in record.get("fp_hists") or []:
        if p["forcediffimflux"] not in (None, -99999):
            scale = 10 ** (0.4 * (31.4 - p["magzpsci"]))
            place = p["jd"] - 2400000.5 + 37 / 86400, ZTF_AA[p["fid"] - 1]
            yield *place, scale * p["forcediffimflux"], scale * p["forcediffimfluxunc"], False


def _lsst_points(record, names, scale):
    time, band, flux, err = names.split()
    detections = [record["diaSource"], *(record["prvDiaSources"] or [])]
    for detected, points in ((True, detections), (False, record["prvDiaForcedSources"] or [])):
        for p in points:
            if None not in (p[band], p[flux], p[err]):
                yield p[time], wavelength_of(p[band]), scale * p[flux], scale * p[err], detected


def test_every_packets_light_curve_is_what_fastavro_reads(folder, expected):
    decoder, compared = Decoder(Schemas(folder / "schemas")), 0
    for file, row in {row["file"]: row for row in expected}.items():
        raw = (folder / file).read_bytes()
        if row["framing"] == "confluent":
            major, minor = divmod(int(row["schema"]), 100)
            path = folder / f"schemas/rubin/{major}/{minor}/lsst.v{major}_{minor}.alert.avsc"
            records = [
                fastavro.schemaless_reader(io.BytesIO(raw[5:]), fastavro.schema.load_schema(path))
            ]
        else:
            records = fastavro.reader(
                io.BytesIO(gzip.decompress(raw) if file.endswith(".gz") else raw)
            )
        for record, alert in zip(records, decoder.decode(raw), strict=True):
            if alert.skipped == "no_object_id":
                continue
            points = {
                "ztf": _ztf_points(record),
                "rubin": _lsst_points(record, "midpointMjdTai band psfFlux psfFluxErr", 1),
                "elasticc": _lsst_points(
                    record, "midPointTai filterName psFlux psFluxErr", 36.3078
                ),
            }[row["survey"]]
            theirs = LightCurve.of(*zip(*points, strict=True))
            np.testing.assert_allclose(alert.curve.columns, theirs.columns, rtol=1e-6, err_msg=file)
            np.testing.assert_allclose(alert.curve.mjd, theirs.mjd, rtol=0, atol=1e-9)
            compared += len(theirs)
    assert compared > 5_000


@pytest.mark.parametrize(("photo_z", "redshift"), [(0.25, 0.25), (-9.0, None), (-999.0, None)])
def test_a_bare_elasticc_body_is_in_njy_with_its_photo_z(folder, photo_z, redshift):
    schema = fastavro.schema.load_schema(folder / "schemas/elasticc/elasticc.v0_9_1.alert.avsc")
    point = {"diaObjectId": 5, "filterName": "Y", "psFlux": 800.0, "psFluxErr": 50.0}
    packet = body(
        schema,
        {
            "alertId": 0,  # so the body starts like one with a schema id
            "diaSource": point
            | {"diaSourceId": 77, "midPointTai": 60002, "ra": 1, "decl": 2, "snr": 16},
            "prvDiaForcedSources": [point | {"diaForcedSourceId": 76, "midPointTai": 60001}],
            "diaObject": {
                "diaObjectId": 5,
                "ra": 1,
                "decl": 2,
                "hostgal_zphot": photo_z,
                "hostgal_zphot_err": 0.125,
                "z_final": 1,
            },
        },
    )
    decoder = Decoder(Schemas(folder / "schemas"), {"^elasticc": "elasticc.v0_9_1.alert"})
    (alert,) = decoder.decode(packet, "elasticc-2")
    assert (alert.key, alert.alert_id, alert.context.redshift) == (("elasticc", "5"), 77, redshift)
    assert alert.context.redshift_err == (redshift and 0.125)
    assert [c.tolist() for c in alert.curve.columns[1:]] == [
        [9711.53] * 2,
        [800] * 2,
        [50] * 2,
        [False, True],
    ]


def test_elasticcs_own_schema_reads_our_reply(folder, classifier):
    theirs = fastavro.schema.load_schema(
        folder / "schemas/elasticc/elasticc.v0_9_1.brokerClassification.avsc"
    )
    alerts = alerts_of(curve_of(2), "5", survey="elasticc", sent_ms=1_700_000_000_000)
    (first,) = answered(alerts_of(flagged_point(), "4", survey="elasticc"), classifier)
    _, second = answered(alerts, classifier)
    declined, classified = (
        fastavro.schemaless_reader(
            io.BytesIO(classification.Encoding("elasticc").encode(c)), theirs
        )
        for c in (first, second)
    )
    assert declined["classifications"] == [{"classId": 300, "probability": 1.0}]
    odds = {item["classId"]: item["probability"] for item in classified["classifications"]}
    ours = second.answer.probabilities
    ids = {
        "Ia": 2222,
        "Ibc": 2223,
        "II": 2224,
        "Iax": 2225,
        "Ia-91bg": 2226,
        "SLSN-I": 2242,
        "other": 200,
    }
    assert odds == pytest.approx({ids[name]: p for name, p in ours.items()})
    assert classified["elasticcPublishTimestamp"].timestamp() == 1_700_000_000
