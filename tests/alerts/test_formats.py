import gzip
import io
import json
import tarfile

import fastavro
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker.alerts import schemas
from broker.alerts.alert import Unreadable
from broker.alerts.decode import Decoder
from broker.alerts.files import read_packets
from broker.alerts.packet import PacketReader
from broker.alerts.schemas import Schemas, own_schema
from broker.photometry.bands import band_name
from tests.support import (
    body,
    container,
    curve_of,
    framed,
    packets_of,
    record_schema,
    rubin_packet,
    rubin_schema,
    source,
    ztf_packet,
)

decode = Decoder(Schemas()).decode


def test_every_digit_of_an_id_survives_with_null_history_and_object():
    (alert,) = decode(rubin_packet(source(2**62 + 1, midpointMjdTai=60_000.0)))
    assert (alert.key, alert.alert_id, len(alert.curve)) == (
        ("rubin", "170587115523932323"),
        2**62 + 1,
        1,
    )


@pytest.mark.parametrize("none", [0, None])
def test_an_alert_without_an_object_is_skipped_for_the_right_reason(none):
    assert decode(rubin_packet(source(diaObjectId=none, ssObjectId=4)))[0].skipped == "solar_system"
    assert (
        decode(rubin_packet(source(diaObjectId=none, ssObjectId=none)))[0].skipped == "no_object_id"
    )


@pytest.mark.parametrize(("arcsec", "skipped"), [(1.0, "solar_system"), (25.0, None)])
def test_ztf_skips_an_asteroid_but_not_a_source_that_one_passes(arcsec, skipped):
    assert decode(ztf_packet(ssnamenr="433", ssdistnr=arcsec))[0].skipped == skipped


def test_capital_y_and_fid_3_are_bands():
    found = decode(rubin_packet(source(band="Y"))) + decode(ztf_packet(fid=3))
    assert [band_name(alert.wavelength_aa) for alert in found] == ["lssty", "ztfi"]


def test_one_instant_as_jd_utc_and_as_mjd_tai_is_one_time():
    (rubin,) = decode(rubin_packet(source(midpointMjdTai=60_000 + 37 / 86_400)))
    assert decode(ztf_packet())[0].mjd == pytest.approx(rubin.mjd, abs=1e-9, rel=0)


@pytest.mark.parametrize(("sign", "flux"), [("t", 1e4), ("1", 1e4), ("f", -1e4), ("0", -1e4)])
def test_ztf_fluxes_carry_the_sign_of_the_subtraction(sign, flux):
    assert decode(ztf_packet(isdiffpos=sign))[0].flux_njy == pytest.approx(flux)


@pytest.mark.parametrize(
    "flaw",
    [
        {"psfFlux": None},
        {"psfFlux": np.nan},
        {"psfFluxErr": np.nan},
        {"psfFlux": 1e308},
        {"band": None},
        {"band": "rr"},
        {"midpointMjdTai": 2_973_483.0},
    ],
)
def test_a_flawed_point_is_dropped_and_counted(flaw):
    (alert,) = decode(rubin_packet(source(3), [source(1), source(2, **flaw)]))
    assert (alert.curve.mjd.tolist(), alert.n_dropped) == ([60_001, 60_003], 1)


def test_a_visit_that_is_both_detected_and_forced_is_one_point():
    (alert,) = decode(rubin_packet(source(2), [source(1)], [source(1, psfFlux=1.0), source(0)]))
    assert alert.curve.detected.tolist() == [False, True, True]
    assert alert.curve.flux_njy.tolist() == [5_000] * 3


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz"])
def test_containers_may_be_compressed_and_hold_several_alerts(codec):
    packet = container(rubin_schema(), [{"diaSource": source(i)} for i in (1, 2, 3)], codec)
    assert [alert.alert_id for alert in decode(gzip.compress(packet))] == [1, 2, 3]


def test_each_body_is_read_with_its_own_schema_even_one_added_later(tmp_path, monkeypatch):
    monkeypatch.setattr(schemas, "RESCAN_SECONDS", 0)
    old, new = rubin_schema("v11_0"), rubin_schema("v11_1", exposureTime="float")
    (tmp_path / "old.avsc").write_text(json.dumps(old))
    decoder = Decoder(Schemas(tmp_path))
    record = {"diaSource": source(exposureTime=30.0)}
    with pytest.raises(Unreadable, match="unknown schema id 1101"):
        decoder.decode(framed(1101, new, record))
    (tmp_path / "new.avsc").write_text(json.dumps(new))
    for number, schema in ((1100, old), (1101, new), (1100, old)):
        assert decoder.decode(framed(number, schema, record))[0].flux_njy == 5_000
    with pytest.raises(Unreadable, match="does not follow its schema"):
        decoder.decode(framed(1100, new, record))


def test_named_types_may_sit_in_other_files(tmp_path):
    whole, split = rubin_schema(), rubin_schema()
    part = split["fields"][0]["type"] | {"namespace": "lsst.v11_1"}
    split["fields"][0]["type"] = "lsst.v11_1.diaSource"
    for name, schema in (("alert", split), ("source", part)):
        (tmp_path / f"{name}.avsc").write_text(json.dumps(schema))
    packet = framed(1101, whole, {"diaSource": source(2), "prvDiaSources": [source(1)]})
    assert len(Decoder(Schemas(tmp_path)).decode(packet)[0].curve) == 2


def _nested(inner):
    def union(pair, null_first, is_null):
        branches = ["null", pair[0]] if null_first else [pair[0], "null", "bytes"]
        return (branches, None if is_null else pair[1]) if isinstance(pair[0], dict) else pair

    counts = st.integers(0, 3)
    return st.one_of(
        st.builds(lambda p, n: ({"type": "array", "items": p[0]}, [p[1]] * n), inner, counts),
        st.builds(
            lambda p, n: ({"type": "map", "values": p[0]}, {str(i): p[1] for i in range(n)}),
            inner,
            counts,
        ),
        st.builds(
            lambda p, u: (record_schema(f"r{u.hex}", x=p[0]), {"x": p[1]}), inner, st.uuids()
        ),
        st.builds(union, inner, st.booleans(), st.booleans()),
    )


any_field = st.recursive(
    st.one_of(
        st.tuples(st.just("long"), st.integers(-(2**63), 2**63 - 1)),
        st.tuples(st.sampled_from(["float", ["double", "null"]]), st.floats(width=32)),
        st.tuples(st.just(["null", "string"]), st.none() | st.text(max_size=200)),
        st.tuples(st.just("boolean"), st.booleans()),
        st.just(({"type": "fixed", "name": "f", "size": 3}, b"abc")),
        st.just(({"type": "enum", "name": "e", "symbols": ["a", "b"]}, "b")),
        st.just(({"type": "long", "logicalType": "timestamp-micros"}, 5)),
    ),
    _nested,
)


@given(any_field, st.integers(-(2**63), 2**63 - 1), st.floats(-1e9, 1e9))
def test_the_walk_steps_over_any_field_as_fastavro_does(field, number, flux):
    schema = rubin_schema()
    schema["fields"][0]["type"]["fields"].insert(4, {"name": "extra", "type": field[0]})
    points = [source(i, extra=field[1], psfFlux=flux) for i in range(3)]
    packet = body(
        schema, {"diaSource": points[0] | {"diaSourceId": number}, "prvDiaSources": points[1:]}
    )
    theirs = fastavro.schemaless_reader(io.BytesIO(packet), schema)
    ours = PacketReader(schema).read_whole(packet)
    assert ours.alert_id == theirs["diaSource"]["diaSourceId"]
    assert ours.curve.flux_njy.tolist() == [
        p["psfFlux"] for p in (theirs["diaSource"], *theirs["prvDiaSources"])
    ]


def test_an_array_may_come_in_blocks_with_sizes():
    schema = rubin_schema()
    one, two, three = (body(schema["fields"][0]["type"], source(i)) for i in (1, 2, 3))
    sized = body("long", -1) + body("long", len(one)) + one
    packet = three + b"\2" + sized + body("long", 1) + two + b"\0" + b"\0\0"
    assert len(PacketReader(schema).read_whole(packet).curve) == 3


def test_a_replay_is_ordered_valid_avro_and_holds_nothing_from_the_future(plasticc):
    items = {item.object_id: item for item in plasticc[::100]}
    packets = packets_of(
        {k: i.curve for k, i in items.items()}, {k: i.context.redshift for k, i in items.items()}
    )
    assert len(packets) == sum(item.curve.detected.sum() for item in items.values())
    assert [p.mjd for p in packets] == sorted(p.mjd for p in packets)
    schema, ids = fastavro.parse_schema(own_schema("replay_alert")), set()
    for packet in packets:
        (alert,) = decode(packet.data)
        item = items[alert.object_id]
        assert (alert.curve, alert.context.redshift) == (
            item.curve.until(packet.mjd),
            item.context.redshift,
        )
        assert (
            body(schema, fastavro.schemaless_reader(io.BytesIO(packet.data[5:]), schema))
            == packet.data[5:]
        )
        ids.add(alert.alert_id)
    assert len(ids) == len(packets)


def test_an_epoch_keeps_its_alert_id_in_any_replay():
    whole, part = packets_of({"1": curve_of()}), packets_of({"2": curve_of(), "1": curve_of()[5:]})
    assert decode(whole[-1].data)[0].alert_id == decode(part[-1].data)[0].alert_id


def test_folders_and_tarballs_give_their_packets_only(tmp_path):
    folder = tmp_path / "night"
    folder.mkdir()
    for name in ("b.AVRO", "a.avro", "._a.avro", "README.txt"):
        (folder / name).write_bytes(name.encode())
    with tarfile.open(tmp_path / "night.tar.gz", "w:gz") as archive:
        archive.add(folder, "night")
    for path in (folder, tmp_path / "night.tar.gz"):
        assert [data for _, data in read_packets([path])] == [b"a.avro", b"b.AVRO"]


def test_the_survey_goes_by_the_schemas_name_and_not_by_a_field_that_it_gains():
    schema = rubin_schema()
    schema["fields"][-1]["type"][1]["fields"].append({"name": "hostPhotoZ", "type": "double"})
    record = {"diaSource": source(), "diaObject": {"diaObjectId": 1, "hostPhotoZ": 0.2}}
    renamed = schema | {"name": "topLevelRecord", "namespace": ""}
    assert [decode(container(s, [record]))[0].survey for s in (schema, renamed)] == ["rubin"] * 2
    with pytest.raises(Unreadable, match="known survey: rubin, ztf"):
        decode(container(schema | {"namespace": "ztf"}, [record]))
