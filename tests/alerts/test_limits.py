"""Hostile input is refused by name, in a process with capped memory and processor time."""

import gzip
import json
import random
import resource
import tarfile
import zlib

import pytest

from broker.alerts import files
from broker.alerts.alert import Unreadable
from broker.alerts.decode import Decoder
from broker.alerts.received import receive
from broker.alerts.schemas import Schemas
from broker.base.errors import FluxbrokerError
from tests.support import (
    body,
    container,
    curve_of,
    fluxbroker,
    packets_of,
    record_schema,
    rubin_packet,
    rubin_schema,
    source,
    store,
)


def raw_container(schema, block=b"", count=1, codec="null"):
    text = schema if isinstance(schema, str) else json.dumps(schema)
    header = body(
        {"type": "map", "values": "bytes"},
        {"avro.schema": text.encode(), "avro.codec": codec.encode()},
    )
    return b"Obj\1" + header + bytes(16) + body("long", count) + body("bytes", block) + bytes(16)


def bomb(window_bits, start=b""):
    """4 GiB of zeros, in 4 MB."""
    packer = zlib.compressobj(9, wbits=window_bits)
    head = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    return head + (packer.compress(bytes(2**24)) + packer.flush(zlib.Z_FULL_FLUSH)) * 256


def tar_bomb(kind):
    member = tarfile.TarInfo("a.avro")
    member.size, member.type = 2**32, kind
    return bomb(31, member.tobuf())


def doubling_schema():
    schema = record_schema("r0", a="null")
    for i in range(1, 14):
        schema = record_schema(f"r{i}", first=schema, **{f"f{k}": f"r{i - 1}" for k in range(9)})
    return schema


def endless_nulls():
    schema = rubin_schema()
    schema["fields"].insert(0, {"name": "x", "type": {"type": "array", "items": "null"}})
    return raw_container(schema, body("long", 2**60))


def many(n_alerts, n_points):
    record = {
        "diaSource": source(),
        "prvDiaSources": [source(i, midpointMjdTai=6e4 + i / 9) for i in range(n_points)],
    }
    return raw_container(rubin_schema(), body(rubin_schema(), record) * n_alerts, n_alerts)


HOSTILE = {
    "large.avro": (lambda: bytes(17 * 2**20), "limit of 16 MiB"),
    "gzip.avro.gz": (lambda: bomb(31), "limit of 64 MiB"),
    "deflate.avro": (
        lambda: raw_container(rubin_schema(), bomb(-15), codec="deflate"),
        "limit of 64 MiB",
    ),
    "snappy.avro": (
        lambda: raw_container(rubin_schema(), b"\xff\xff\xff\xff\x0f1234", codec="snappy"),
        "limit of 64 MiB",
    ),
    "deep.avro": (lambda: raw_container("[" * 100_000), "limit of 32"),
    "recursive.avro": (lambda: raw_container(record_schema("a", x=["null", "a"])), "limit of 32"),
    "doubling.avro": (lambda: raw_container(doubling_schema()), "limit of 20,000 fields"),
    "schema.avro": (lambda: raw_container(" " * 2**21), "limit of 1,048,576 bytes"),
    "nulls.avro": (endless_nulls, "does not follow its schema"),
    "header.avro": (lambda: b"Obj\1\2" + body("long", 2**60), "cut short"),
    "points.avro": (lambda: many(1, 50_001), "limit of 50,000 points"),
    "alerts.avro": (lambda: many(10_001, 0), "limit of 10,000 alerts"),
    "member.tar.gz": (lambda: tar_bomb(tarfile.REGTYPE), "limit of 16 MiB"),
    "longname.tar.gz": (lambda: tar_bomb(tarfile.GNUTYPE_LONGNAME), "limit of 16 MiB"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1_500 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (120, 120))


@pytest.mark.parametrize("name", HOSTILE)
def test_input_past_a_limit_is_refused_by_name(tmp_path, name):
    make, cause = HOSTILE[name]
    (tmp_path / name).write_bytes(make())
    assert cause in fluxbroker("inspect", tmp_path / name, status=1, preexec_fn=capped).stderr


def test_an_archive_of_too_many_members_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_ARCHIVE_MEMBERS", 3)
    (tmp_path / "a.tar").write_bytes(tarfile.TarInfo("x").tobuf() * 4 + bytes(1024))
    with pytest.raises(FluxbrokerError, match="limit of 3 members"):
        list(files.read_packets([tmp_path / "a.tar"]))


def mutations(seeds, count):
    rng = random.Random(0)
    for _ in range(count):
        data = bytearray(rng.choice(seeds))
        for _ in range(rng.choice([1, 1, 2, 8])):
            # Mostly near the end, where a container's values are.
            at = int(len(data) * (1 - rng.random() ** 3))
            patch = rng.choice(
                [rng.randbytes(1), rng.randbytes(8), b"\xff" * 9, b"\0", b"\xf0\x7f"]
            )
            data[at : at + rng.choice([len(patch)] * 5 + [0, 50])] = patch
        yield bytes(data)


def test_damaged_packets_never_crash_the_decoder_or_fail_a_batch(pipeline, client):
    seeds = [
        *(packet.data for packet in packets_of({str(i): curve_of(4) for i in range(9)})),
        *(rubin_packet(source(i), [source(1)] * 8, [source(20)]) for i in range(30)),
        gzip.compress(rubin_packet(source()), mtime=0),
        container(rubin_schema(), [{"diaSource": source(i)} for i in range(3)], "deflate"),
    ]
    batch = [
        receive(pipeline.decoder, data, f"file {i}")
        for i, data in enumerate(mutations(seeds, 6_000))
    ]
    store(pipeline, batch)
    counted = client.overview().alerts
    assert sum(counted.values()) == sum(len(message.alerts) or 1 for message in batch)
    assert min(counted["answered"], counted["dead_letter"]) > 20


def test_damaged_real_packets_are_read_or_refused(data):
    folder = data / "alerts"
    seeds = [
        path.read_bytes() for path in sorted(folder.rglob("*.avro")) if path.stat().st_size < 80_000
    ]
    decoder, rng, outcomes = Decoder(Schemas(folder / "schemas")), random.Random(1), set()
    for _ in range(2_000):
        damaged = bytearray(rng.choice(seeds))
        for _ in range(3):
            damaged[rng.randrange(min(len(damaged), 30_000))] = rng.randrange(256)
        try:
            outcomes |= {alert.survey for alert in decoder.decode(bytes(damaged))}
        except Unreadable:
            outcomes.add("refused")
    assert outcomes == {"rubin", "ztf", "elasticc", "refused"}
