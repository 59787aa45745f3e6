"""The messages and files of Fink, Lasair and Babamul."""

import io
import itertools
import json
import random
import shutil
import tarfile
from dataclasses import replace
from functools import partial

import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from broker.alerts import files, limits
from broker.alerts.alert import Unreadable
from broker.alerts.decode import Decoder, with_key
from broker.alerts.files import read_packets
from broker.alerts.received import Position, receive
from broker.alerts.schemas import Schemas
from broker.alerts.wrappers import lasair
from broker.base.errors import FluxbrokerError
from broker.bench import wrapped
from broker.photometry.bands import wavelength_of
from broker.photometry.curve import LightCurve
from broker.tables.grouping import CurveReader
from tests.alerts import brokers_samples as real
from tests.support import container, curve_of, fluxbroker, rubin_packet, source, store

DECODER = Decoder(Schemas())
CTW = "streams/fink_rubin_sn2026ctw.parquet"


def decoded(message):
    (alert,) = DECODER.decode(with_key(message.key, message.value), "any-topic")
    return alert


def alerts_in(*paths):
    return [alert for _, data in read_packets(paths) for alert in DECODER.decode(data)]


def sighting(survey):
    """With forced points, and a negative detection."""
    bands = [
        wavelength_of(name)
        for name in (("ztfg", "ztfi") if survey == "ztf" else ("lsstu", "lssty"))
    ]
    mjd, aa, flux, err, _ = curve_of(8, bands=bands).columns
    curve = LightCurve.of(mjd, aa, flux * [1, 1, -1, 1, 1, 1, 1, 1], err, np.arange(8) > 1)
    name = "ZTF26abc" if survey == "ztf" else "170587115523932323"
    return wrapped.Sighting(survey, name, 2**61 + 1, curve, 10.0, -20.0)


RUBIN, ZTF = sighting("rubin"), sighting("ztf")
MADE_UP = {
    "fink-rubin": (RUBIN, wrapped.fink(RUBIN)),
    "fink-ztf": (ZTF, wrapped.fink(ZTF)),
    "lasair-lite": (RUBIN, wrapped.lasair(RUBIN)),
    "lasair-full": (RUBIN, wrapped.lasair(RUBIN, full=True)),
    "babamul-rubin": (RUBIN, wrapped.babamul(RUBIN, ZTF)),
    "babamul-ztf": (ZTF, wrapped.babamul(ZTF, RUBIN)),
}


@pytest.mark.parametrize("broker", [real.fink, real.lasair, real.babamul])
def test_every_flux_of_the_real_messages_is_read(data, broker):
    for sample in broker(data):
        alert = decoded(sample)
        found = {one.key: one.curve for one in (alert, *alert.companions) if not one.skipped}
        assert found.keys() == sample.points.keys()
        for key, curve in found.items():
            real.assert_every_flux(real.points_in(curve), sample.points[key])


@pytest.mark.parametrize("name", MADE_UP)
def test_each_broker_gives_the_surveys_own_ids_and_points(name):
    sent, message = MADE_UP[name]
    alert = decoded(message)
    assert alert.key == (sent.survey, sent.object_id) and alert.context.position == (10, -20)
    assert alert.alert_id == (0 if name == "lasair-lite" else sent.alert_id)
    assert alert.mjd == alert.curve.mjd[-1] and alert.context.real_bogus == 0.99
    real.assert_every_flux(real.points_in(alert.curve), real.points_in(sent.curve))


@pytest.mark.parametrize(("own", "other"), [(ZTF, RUBIN), (RUBIN, ZTF)])
def test_babamuls_match_is_the_other_surveys_object_on_its_own_scale(own, other):
    (match,) = decoded(wrapped.babamul(own, other)).companions
    assert (*match.key, match.alert_id) == (other.survey, other.object_id, 0)
    real.assert_every_flux(real.points_in(match.curve), real.points_in(other.curve))
    assert decoded(wrapped.babamul(own)).companions == ()


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_one_detection_through_all_three_is_answered_once_with_all_context(order, pipeline, client):
    messages = [
        wrapped.fink(RUBIN, photo_z=0.5),
        wrapped.lasair(RUBIN, columns={"classification": "SN"}),
        wrapped.babamul(RUBIN),
    ]
    for place in order:
        store(pipeline, [decoded(messages[place])])
    stored = client.look_up(RUBIN.object_id)
    assert client.overview().alerts == {"answered": 1, "skipped_duplicate": 2}
    real.assert_every_flux(real.points_in(stored.curve), real.points_in(RUBIN.curve))
    assert (stored.facts["redshift"], stored.facts["sherlock_class"]) == (0.5, "SN")


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_rubins_forced_flux_of_exactly_zero_is_flagged_however_it_comes(zero):
    def with_zero(sent):
        mjd, aa, flux, err, detected = sent.curve.columns
        return replace(sent, curve=LightCurve.of(mjd, aa, [zero, *flux[1:]], err, detected))

    rubin, ztf = with_zero(RUBIN), with_zero(ZTF)
    senders = wrapped.fink, wrapped.babamul, wrapped.lasair, partial(wrapped.lasair, full=True)
    matched = decoded(wrapped.babamul(ztf, rubin))
    for alert in (*(decoded(send(rubin)) for send in senders), *matched.companions):
        assert alert.curve.flagged.tolist() == [True] + [False] * 7
    assert not matched.curve.flagged.any() and not decoded(wrapped.fink(ztf)).curve.flagged.any()


def test_a_forced_zero_does_not_flag_the_detection_of_its_visit():
    (alert,) = DECODER.decode(rubin_packet(source(), None, [source(psfFlux=0.0)]))
    assert (alert.curve.flux_njy.tolist(), alert.curve.flagged.tolist()) == ([5_000], [False])


def changed(value, change):
    reader = fastavro.reader(io.BytesIO(value))
    (record,) = reader
    change(record)
    return wrapped.Message(None, container(reader.writer_schema, [record]))


def test_babamuls_real_fluxes_agree_with_its_magnitudes_and_with_each_other(data):
    alert = decoded(real.babamul(data)[0])
    assert 31.4 - 2.5 * np.log10(alert.flux_njy) == pytest.approx(19.7538, abs=1e-4)
    assert alert.context.star_score == pytest.approx(0.001875) and alert.context.n_times_seen == 65
    (points, _) = real.babamul(data)[0].points.values()
    detections = {p.mjd: p.flux for p in points if p.detected}
    ratios = [p.flux / detections[p.mjd] for p in points if not p.detected and p.mjd in detections]
    assert np.median(ratios) == pytest.approx(1, abs=0.1)


def test_babamul_on_another_scale_is_refused_and_its_asteroids_are_skipped():
    def mend_units(record):
        record["candidate"]["psfFlux"] /= 1e6

    with pytest.raises(Unreadable, match="not on the scale"):
        decoded(changed(wrapped.babamul(ZTF).value, mend_units))
    asteroid = changed(wrapped.babamul(RUBIN).value, lambda r: r.update(objectId="sso12"))
    assert decoded(asteroid).skipped == "solar_system"


def test_a_body_of_finks_never_goes_to_the_registry_even_without_its_key():
    class NoSchemas(Schemas):
        def by_id(self, number):
            pytest.fail("asked for a schema")

    decoder, (key, value) = Decoder(NoSchemas()), wrapped.fink(RUBIN)
    assert value[0] == 0 and decoder.decode(with_key(key, value), "fink")
    with pytest.raises(Unreadable, match="Fink needs its schema as the key"):
        decoder.decode(value, "fink")


@pytest.mark.parametrize(
    "key", [None, b"ZTF21abc", b'{"schema": {"type": "struct", "fields": []}}']
)
def test_other_keys_are_passed_over(key):
    assert with_key(key, b"\0body") == b"\0body"
    packet = rubin_packet(source())
    assert with_key(wrapped.fink(ZTF).key, packet) == packet


def test_a_dead_letter_of_finks_keeps_its_key(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_POINTS_PER_MESSAGE", 1)
        letter = receive(DECODER, with_key(*wrapped.fink(RUBIN)), Position("t", 0, 0)).dead_letter
    assert DECODER.decode(letter.payload, letter.topic)[0].alert_id == RUBIN.alert_id


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"diaObjectId": 5, "UTC": ""}, lasair.NO_LIGHT_CURVE),
        ({"diaObjectId": 5, "alert": None}, lasair.NO_LIGHT_CURVE),
        ({"diaObjectId": 5, "alert": {"diaSourcesList": []}}, lasair.NO_LIGHT_CURVE),
        ({"ra": 1.0, "UTC": ""}, lasair.NO_OBJECT_ID),
        ({"objectId": "ZTF26abc", "UTC": ""}, lasair.NO_ZTF_LIGHT_CURVE),
    ],
)
def test_a_row_without_photometry_is_skipped_with_what_to_choose(message, reason):
    assert decoded(wrapped.Message(None, json.dumps(message).encode())).skipped == reason


def lasairs(points, object_id=5):
    alert = {"diaSourcesList": points, "diaForcedSourcesList": []}
    return json.dumps({"diaObjectId": object_id, "alert": alert}).encode()


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (None, b'{"diaObjectId": 5, "al', "JSON is damaged"),
        (None, b'{"alert_type": "INITIAL"}', "not a message from Lasair"),
        (None, b'{"a":' * 100_000, "nests too deeply"),
        (None, lasairs([], 1.7058711552393232e17), "all its digits"),
        (None, lasairs([], 2**63), "64 bits"),
        (None, lasairs([3]), "not a list of points"),
        (None, lasairs([source(midpointMjdTai=2.46e6)]), "1900 to 2100"),
        (None, lasairs([{}] * 50_001), "limit of 50,000 points"),
        (None, b'{"a": "' + bytes(2**24), "limit of 16 MiB"),
        (wrapped.fink(ZTF).key[:-5], wrapped.fink(ZTF).value, "schema is not JSON"),
        (wrapped.fink(ZTF).key + b" " * 2**20, b"\0", "schema is over the limit"),
        (wrapped.fink(ZTF).key, wrapped.fink(RUBIN).value, "does not follow its schema"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_cause(key, value, cause):
    with pytest.raises(Unreadable, match=cause):
        decoded(wrapped.Message(key, value))


@pytest.mark.parametrize("name", MADE_UP)
def test_damaged_bytes_give_an_alert_or_a_dead_letter(name):
    whole, rng, outcomes = with_key(*MADE_UP[name][1]), random.Random(1), set()
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[-rng.randrange(1, 700)] = rng.randrange(128)
        outcomes.add(receive(DECODER, bytes(damaged), "file").dead_letter is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "odd", [None, float("nan"), "x", "\ud800", [], {}, True, 10**400], ids=lambda v: ascii(v)[:8]
)
def test_any_value_in_any_of_lasairs_fields_gives_an_alert_or_a_dead_letter(odd):
    columns = {"classification": "SN", "z": 0.1, "separationArcsec": 1, "tns_name": "2026a"}
    columns |= dict.fromkeys(("type", "tns_prefix", "catalogue_object_id", "lasairData", "TNS"))
    message = json.loads(wrapped.lasair(RUBIN, full=True, columns=columns).value)
    alert, n_read = message["alert"], 0
    for record in (message, alert, alert["diaObject"], alert["diaSourcesList"][-1]):
        for name, value in record.items():
            record[name] = odd
            for read in receive(DECODER, json.dumps(message).encode(), "file").alerts:
                n_read += bool(
                    json.dumps(read.context.known, allow_nan=False, ensure_ascii=False).encode()
                )
            record[name] = value
    assert n_read > 20


def test_lasairs_columns_give_the_host_and_tns_and_its_full_alert_gives_more(data):
    row = {"classification": "SN", "separationArcsec": 2.5, "photoZ": 0.3, "photoZErr": 0.1}
    context = decoded(wrapped.lasair(RUBIN, columns=row | {"tns_name": "2026a"})).context
    assert (context.sherlock_class, context.host_arcsec, context.tns_name) == ("SN", 2.5, "2026a")
    assert (context.redshift, context.redshift_err, context.has_rough_redshift) == (0.3, 0.1, True)
    dipole = decoded(real.lasair(data)[0])
    assert not dipole.curve.flagged[0] and dipole.context.template_flux_njy > 1e6
    assert dipole.context.first_seen_mjd == 61029.3463121518


def test_finks_parquet_gives_every_flux_the_cutouts_and_the_context(data):
    (alert,) = alerts_in(data / CTW)
    real.assert_every_flux(real.points_in(alert.curve), real.finks_parquet_points(data)[alert.key])
    assert alert.alert_id == 170032911691022390
    assert all(one.cutouts for one in alerts_in(data / "exports/fink_alerts.parquet"))
    expected = {
        "redshift": 0.582,
        "redshift_err": 0.273,
        "redshift_kind": "photometric",
        "redshift_source": "Fink",
        "legacy_star_score": 0.021,
        "template_flux_njy": 359.2784,
        "first_seen_mjd": 61088.21786,
        "tns_name": "SN 2026ctw",
        "tns_type": "SN Ia",
    }
    assert {name: getattr(alert.context, name) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    "name", [CTW, "exports/fink_alerts.parquet", "exports/lasair_170019695992242795.json"]
)
def test_a_download_has_the_same_context_as_a_table_and_as_alerts(data, name):
    reader, alerts = CurveReader([data / name]), alerts_in(data / name)
    ids = [alert.object_id for alert in alerts]
    assert {object_id for object_id, _ in reader} == set(ids)
    # A table has the scores of the earlier detections too.
    apart = {"real_bogus": None}
    for alert in (alert for alert in alerts if ids.count(alert.object_id) == 1):
        in_table = reader.context_of(alert.object_id).updated(apart)
        assert in_table.known == pytest.approx(alert.context.updated(apart).known)


@pytest.mark.parametrize(
    "layout",
    [
        lambda messages: json.dumps(messages, indent=2),
        lambda messages: "\ufeff" + "\r\n".join(map(json.dumps, messages)) + "\r\n\r\n",
    ],
)
def test_saved_messages_of_any_size_are_read_in_folders_and_tarballs(tmp_path, monkeypatch, layout):
    for module in (files, lasair):
        monkeypatch.setattr(module, "MAX_MESSAGE_BYTES", 4_000)
    (folder := tmp_path / "saved").mkdir()
    (folder / "a.json").write_text(layout([json.loads(wrapped.lasair(RUBIN).value)] * 30))
    (folder / "schema.json").write_bytes(wrapped.fink(RUBIN).key)
    pq.write_table(pa.table({"ra": [1.0]}), folder / "notes.parquet")
    assert [len(alert.curve) for alert in alerts_in(folder)] == [8] * 30
    monkeypatch.undo()
    with tarfile.open(tmp_path / "saved.tgz", "w:gz") as archive:
        archive.add(folder, "saved")
    assert len(alerts_in(tmp_path / "saved.tgz")) == 30


def test_a_large_avro_file_of_finks_is_read_a_block_at_a_time(data, tmp_path):
    with (data / "alerts/ztf/finkclient_31_alerts.avro").open("rb") as file:
        reader = fastavro.reader(file)
        records = list(reader) * 12
    (path := tmp_path / "part.avro").write_bytes(whole := container(reader.writer_schema, records))
    assert len(whole) > limits.MAX_MESSAGE_BYTES
    assert [alert.alert_id for alert in alerts_in(path)] == [r["candid"] for r in records]
    path.write_bytes(whole[:-100])
    with pytest.raises(FluxbrokerError, match=r"cannot read .* cut short"):
        alerts_in(path)


def test_files_that_hold_no_alerts_or_are_damaged_say_so(data, tmp_path, monkeypatch):
    def refusal(name, table=None, content=None):
        pq.write_table(table, tmp_path / name) if table else (tmp_path / name).write_bytes(content)
        with pytest.raises(FluxbrokerError, match=f"cannot read .*{name}") as raised:
            alerts_in(tmp_path / name)
        return str(raised.value)

    point = {"midpointMjdTai": 6e4}
    assert "choose the full packet" in refusal("light.parquet", pa.table({"psfFlux": [1.0]}))
    rounded = pa.table({"diaSource": [point | {"diaObjectId": 1.7e17}]})
    assert "loses digits" in refusal("rounded.parquet", rounded)
    long = pa.table({"diaSource": [point], "prvDiaSources": [[point] * 50_001]})
    assert "limit of 50,000 points" in refusal("long.parquet", long)
    monkeypatch.setattr(limits, "MAX_PARQUET_GROUP_POINTS", 50_000)
    assert "a row group is over the limit" in refusal("group.parquet", long)
    refusal("cut.parquet", content=(data / CTW).read_bytes()[:-100])
    assert "message 2 is not valid" in refusal("cut.json", content=lasairs([]) + b'\n{"dia')


def test_inspect_shows_each_brokers_files(data, tmp_path):
    for name in (CTW, "streams/babamul_ztf.avro", "streams/lasair_lsst_kafka.json"):
        shutil.copy(data / name, tmp_path)
    first, *others = map(json.loads, fluxbroker("inspect", tmp_path, "--json").stdout.splitlines())
    assert first["matches"][0]["object_id"] == "170455132746547257"
    assert [one.get("skipped") for one in others] == [None] * 6 + [lasair.NO_LIGHT_CURVE] * 2
