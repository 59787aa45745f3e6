"""A message that lacks a field which its format needs is a dead letter that names the field."""

import io
import json

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from broker.alerts import container as containers
from broker.alerts.alert import Unreadable
from broker.alerts.decode import Decoder, with_key
from broker.alerts.files import read_packets
from broker.alerts.packet import PacketReader
from broker.alerts.received import receive
from broker.alerts.schemas import Schemas, own_schema
from broker.bench import rubin_schema, wrapped
from tests.alerts.test_wrappers import MADE_UP, RUBIN, ZTF, changed, decoded
from tests.support import body, container, rubin_packet, source

DECODER = Decoder(Schemas())
RUBINS = "diaSourceId diaObjectId ra dec midpointMjdTai band psfFlux psfFluxErr prvDiaSources"
ZTFS = "objectId candid ra dec jd fid magpsf sigmapsf isdiffpos diffmaglim prv_candidates"
BABAMULS = "objectId candid ra dec jd band psfFlux psfFluxErr magpsf prv_candidates fp_hists"
ELASTICCS = "alertId diaSourceId ra decl midPointTai filterName psFlux psFluxErr mwebv"
NEEDED = {
    "alerts/rubin/finkclient_7_alerts.avro": f"{RUBINS} prvDiaForcedSources diaSource",
    "alerts/rubin/alerce_900_169298433221853273.avro": RUBINS,
    "alerts/ztf/finkclient_31_alerts.avro": f"{ZTFS} candidate",
    "cases/forced-procstatus/input.avro": "forcediffimflux forcediffimfluxunc magzpsci procstatus",
    "alerts/elasticc/alerce_alert_mjd59588.1079_obj843_src1686001.avro": ELASTICCS,
    "streams/babamul_ztf.avro": f"{BABAMULS} prv_nondetections",
}


def schema_and_bodies(message):
    reader = fastavro.reader(io.BytesIO(message))
    schema = json.loads(reader.metadata["avro.schema"])
    return schema, [body(reader.writer_schema, record) for record in reader]


def fields_of(schema):
    """Each field of each record, wherever the record is defined."""
    if isinstance(schema, list):
        for branch in schema:
            yield from fields_of(branch)
    elif isinstance(schema, dict):
        yield from fields_of(schema.get("items"))
        for field in schema.get("fields", ()):
            yield field
            yield from fields_of(field["type"])


def renamed(schema, name):
    schema = json.loads(json.dumps(schema))
    for field in fields_of(schema):
        field["name"] = "other" if field["name"] == name else field["name"]
    return schema


def cause_of(message):
    return receive(DECODER, message, "file").dead_letter.cause


@pytest.mark.parametrize("file", NEEDED)
def test_a_real_packet_with_a_renamed_field_is_a_dead_letter_that_names_it(data, file):
    schema, (first, *_) = schema_and_bodies((data / file).read_bytes())
    for name in NEEDED[file].split():
        key = json.dumps(renamed(schema, name)).encode()
        assert f"{name} is missing" in cause_of(containers.wrapped(key, first))


@pytest.mark.parametrize("name", ["fink-rubin", "fink-ztf", "babamul-rubin", "babamul-ztf"])
def test_no_field_renamed_in_one_record_silently_changes_the_photometry_id_or_position(name):
    def essence(alert):
        return alert.key, alert.alert_id, alert.context.position, alert.curve

    schema, (record,) = schema_and_bodies(with_key(*MADE_UP[name][1]))
    whole, n_refused = essence(PacketReader(schema).read_whole(record)), 0
    for field in fields_of(schema):
        old, field["name"] = field["name"], "other"
        message = receive(DECODER, containers.wrapped(json.dumps(schema).encode(), record), "file")
        field["name"] = old
        if message.dead_letter:
            n_refused += 1
            assert f"{old} is missing" in message.dead_letter.cause
        elif (name, old) != ("fink-ztf", "fp_hists"):  # it is then like ZTF's schemas before 4.0
            assert essence(message.alerts[0]) == whole, old
    assert n_refused > 15


@pytest.mark.parametrize("name", ["replay_alert", "table_alert"])
def test_the_replays_own_schemas_are_checked_too(name):
    flux = "psfFlux" if name == "replay_alert" else "fluxNjy"
    with pytest.raises(Unreadable, match=f"{flux} is missing"):
        PacketReader(renamed(own_schema(name), flux)).read_whole(b"")


def test_elasticc_without_its_photo_z_is_not_taken_for_the_draft_and_its_scale(data):
    schema = fastavro.schema.load_schema(data / "alerts/schemas/elasticc/elasticc.v0_9.alert.avsc")
    plain = json.loads(fastavro.schema.to_parsing_canonical_form(schema))
    with pytest.raises(Unreadable, match="hostgal_zphot is missing"):
        PacketReader(renamed(plain, "hostgal_zphot")).read_whole(b"")


@pytest.mark.parametrize(
    ("sighting", "name", "kind", "cause"),
    [
        (ZTF, "isdiffpos", "boolean", "candidate.isdiffpos is not text"),
        (RUBIN, "diaObjectId", "string", "diaSource.diaObjectId is not a whole number"),
        (RUBIN, "psfFlux", "string", "diaSource.psfFlux is not a number"),
    ],
)
def test_a_field_of_another_type_is_named(sighting, name, kind, cause):
    key, value = wrapped.fink(sighting)
    schema = json.loads(key)
    for field in fields_of(schema):
        field["type"] = kind if field["name"] == name else field["type"]
    assert cause in cause_of(with_key(json.dumps(schema).encode(), value))


@pytest.mark.parametrize("sign", [None, "", "no"])
def test_a_detection_without_a_known_sign_is_dropped_and_counted(sign):
    def unsign(record):
        record["prv_candidates"][0]["isdiffpos"] = sign  # the negative one

    alert = decoded(changed(with_key(*wrapped.fink(ZTF)), unsign))
    assert (len(alert.curve), alert.n_dropped) == (len(ZTF.curve) - 1, 1)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "midpointMjdTai",
        "band",
        "psfFlux",
        "psfFluxErr",
        "diaSourcesList",
        "diaForcedSourcesList",
        "alert",
    ],
)
def test_lasairs_renamed_field_is_named(name, full):
    message = wrapped.lasair(RUBIN, full=full).value.replace(f'"{name}"'.encode(), b'"other"')
    assert cause_of(message).endswith(f"{name} is missing")


@pytest.mark.parametrize("name", ["diaObjectId", "ra", "decl"])
def test_lasairs_lite_light_curve_needs_an_id_and_not_half_a_position(name):
    message = wrapped.lasair(RUBIN).value.replace(f'"{name}"'.encode(), b'"other"')
    assert cause_of(message).endswith(f" {name} is missing")


def test_a_null_in_one_of_lasairs_points_drops_only_that():
    message = json.loads(wrapped.lasair(RUBIN).value)
    message["alert"]["diaSourcesList"][0]["psfFlux"] = None
    (alert,) = DECODER.decode(json.dumps(message).encode())
    assert (len(alert.curve), alert.n_dropped) == (len(RUBIN.curve) - 1, 1)


@pytest.mark.parametrize("empty", [None, []])
def test_parquet_may_lose_the_type_of_an_empty_history_but_not_a_field(tmp_path, empty):
    def read(trigger):
        row = {"diaSource": trigger, "prvDiaSources": empty, "prvDiaForcedSources": empty}
        pq.write_table(pa.Table.from_pylist([row]), tmp_path / "first.parquet")
        ((_, packet),) = read_packets([tmp_path / "first.parquet"])
        return receive(DECODER, packet, "file")

    assert read(source()).alerts[0].curve == DECODER.decode(rubin_packet(source()))[0].curve
    assert read(source(psfFlux=None)).alerts[0].n_dropped == 1
    timeless = {name: value for name, value in source().items() if name != "midpointMjdTai"}
    assert "diaSource.midpointMjdTai is missing" in read(timeless).dead_letter.cause


def test_rubins_schema_11_2_is_read_and_its_spike_flags_a_point(data):
    schema = rubin_schema.newest_in(data / "alerts/schemas")
    fields = rubin_schema.records_of(schema)["diaSource"]["fields"]
    if "pixelFlags_spike" not in (field["name"] for field in fields):  # the samples end at 11.1
        fields.insert(60, {"name": "pixelFlags_spike", "type": ["null", "boolean"]})
        fields.append({"name": "templateInstrument", "type": "string"})
    record = rubin_schema.example(schema)
    point = record["diaSource"] | source()
    on_a_spike = point | source(2, pixelFlags_spike=True)
    packet = container(schema, [record | {"diaSource": on_a_spike, "prvDiaSources": [point]}])
    assert DECODER.decode(packet)[0].curve.flagged.tolist() == [False, True]
