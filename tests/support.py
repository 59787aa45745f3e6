"""Made-up light curves and packets, and ways to run the command."""

import io
import json
import os
import subprocess
import sys
import time
import zlib
from dataclasses import replace
from pathlib import Path

import fastavro
import numpy as np
import pytest
from pydantic import SecretStr

import broker
from broker.alerts.alert import Alert
from broker.alerts.messages import as_written
from broker.alerts.received import Received
from broker.alerts.replay import Packet, Replay
from broker.classifier.live import LiveRecipe
from broker.context.record import Context
from broker.context.sky import Sky
from broker.objects.answering import Answerer
from broker.objects.planning import questions_of
from broker.photometry.bands import LSST_AA
from broker.photometry.curve import LightCurve
from broker.service.ingest import ingest
from broker.stream.cluster import Cluster
from broker.stream.produce import produce
from broker.stream.tail import tail

ROOT = Path(__file__).parent.parent
KAFKA_PASSWORD = "kafka-s3cret-word"
HOSTILE_NAME = """=HYPERLINK("x")<img src=x onerror=alert(1)>/../$a_{b$?#%41"""
COMMAND = [sys.executable, "-m", "broker"]


def curve_of(n=24, seed=0, start=60_000.0, bands=LSST_AA[1:5]):
    """A supernova-like bump, of which every point is a detection."""
    rng = np.random.default_rng(seed)
    day = 2.5 * np.arange(n) + rng.uniform(0, 0.2, n)
    flux = 3e4 * np.exp(-(day - 14) / 25) / (1 + np.exp(-(day - 10) / 3))
    return LightCurve.of(
        start + day, np.resize(bands, n), rng.normal(flux, 100), np.full(n, 100), np.ones(n)
    )


def flagged_point(start=60_000.0):
    """One detection that no model can classify."""
    return replace(curve_of(1, start=start), flagged=np.ones(1, bool))


def place_of(name):
    """Object 1 is at (10, −20), and each other name close by, but too far to be linked."""
    number = (int(name) - 1 if name.isdecimal() else zlib.crc32(name.encode())) % 40_000
    return {"ra": 10.0 + number % 200 / 500, "dec": -20.0 - number // 200 / 500}


def alerts_of(curve, name="1", *, history=True, survey="rubin", sent_ms=None, **facts):
    """An alert for each detection."""
    place = place_of("1" if facts.keys() & {"ra", "dec"} else name)
    return [
        Alert(
            survey=survey,
            object_id=name,
            alert_id=i + 1,
            packet_id=i + 1,
            mjd=float(curve.mjd[i]),
            wavelength_aa=curve.wavelength_aa[i],
            flux_njy=curve.flux_njy[i],
            flux_err_njy=curve.flux_err_njy[i],
            curve=curve[0 if history else i : i + 1],
            context=Context.of(**place | {"redshift_source": "survey"} | facts),
            sent_ms=sent_ms,
        )
        for i in np.flatnonzero(curve.detected).tolist()
    ]


def answered(alerts, classifier, sky=None):
    """The classifications that one object's alerts give, without a database."""
    answers = Answerer(classifier, sky or Sky()).answer(questions_of(alerts))
    return [one.classification for one in answers]


def watch_fits(monkeypatch, look):
    """From now on, call `look` with each light curve that a live model is to fit."""
    prepare = LiveRecipe.prepare

    def watched(recipe, batch, *more):
        for curve in batch.curves:
            look(curve)
        return prepare(recipe, batch, *more)

    monkeypatch.setattr(LiveRecipe, "prepare", watched)


def store(pipeline, alerts):
    with pipeline.database.writing() as connection:
        batch = [a if isinstance(a, Received) else Received([a]) for a in alerts]
        return ingest(connection, batch, pipeline)


def assert_current_answer_is_offline_answer(client, name):
    """The fifth delivery promise, through Python's tables."""
    stored = client.objects().query("object_id == @name")
    assert_same_answers(stored, broker.classify(client.photometry(name), stored))


def assert_same_answers(stored, offline):
    """A table of objects has what `classify` gave, with every class that it gave."""
    names = ["status", "top_class", "model", "redshift", "redshift_source", "other_kind", "reason"]
    odds = [name for name in offline if name.startswith("p_")]

    def rows(frame):
        table = frame.set_index("object_id").reindex(columns=names + odds).astype(object)
        return table.where(table.notna(), None).to_dict("index")

    expected = {name: pytest.approx(row, abs=1e-9) for name, row in rows(offline).items()}
    assert rows(stored) == expected


def packets_of(curves, redshifts=None):
    contexts = {name: Context(10.0, -20.0, (redshifts or {}).get(name)) for name in curves}
    with Replay(curves.items(), contexts) as replay:
        return list(replay)


def send(settings, packets):
    packets = [p if isinstance(p, Packet) else Packet(0.0, "", p) for p in packets]
    return produce(Cluster.of(settings), settings.topics[0], packets)


def published(settings, topic=None):
    seen = tail(Cluster.of(settings, output=True), topic or settings.output_topic)
    return [as_written(s.value, s.headers) for s in seen]


def body(schema, record):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, record)
    return out.getvalue()


def container(schema, records, codec="null"):
    out = io.BytesIO()
    fastavro.writer(out, schema, records, codec)
    return out.getvalue()


def record_schema(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": kind} for key, kind in fields.items()],
    }


def rubin_schema(version="v11_1", **more):
    """The fields of a Rubin alert that matter here, with `more` put in mid-record."""
    point = {
        "midpointMjdTai": "double",
        **more,
        "band": ["null", "string"],
        "psfFlux": ["null", "double"],
        "psfFluxErr": ["null", "double"],
        "timeWithdrawnMjdTai": ["null", "double"],
    }
    ids = {"diaSourceId": "long", "diaObjectId": ["null", "long"], "ssObjectId": ["null", "long"]}
    source = record_schema("diaSource", **ids, ra="double", dec="double", **point)
    return record_schema(
        "alert",
        diaSource=source,
        prvDiaSources=["null", {"type": "array", "items": "diaSource"}],
        prvDiaForcedSources=["null", {"type": "array", "items": record_schema("forced", **point)}],
        diaObject=["null", record_schema("diaObject", diaObjectId="long")],
    ) | {"namespace": f"lsst.{version}"}


def source(number=1, **changes):
    return {
        "diaSourceId": number,
        "diaObjectId": 170587115523932323,
        "ra": 10.0,
        "dec": -20.0,
        "midpointMjdTai": 60_000.0 + number % 1_000_000,
        "band": "r",
        "psfFlux": 5_000.0,
        "psfFluxErr": 100.0,
    } | changes


def rubin_packet(trigger, previous=None, forced=None):
    record = {"diaSource": trigger, "prvDiaSources": previous, "prvDiaForcedSources": forced}
    return container(rubin_schema(), [record])


def ztf_packet(name="ZTF21abc", **changes):
    fields = {
        "jd": "double",
        "fid": "int",
        "magpsf": "double",
        "sigmapsf": "double",
        "isdiffpos": "string",
    }
    candidate = record_schema(
        "candidate", **fields, ssnamenr="string", ssdistnr="double", ra="double", dec="double"
    )
    earlier = record_schema("earlier", **fields, diffmaglim="double")
    values = dict(zip(fields, (2_460_000.5, 1, 21.4, 0.1, "t"), strict=True))
    values |= {"ssnamenr": "null", "ssdistnr": -999.0, "ra": np.nan, "dec": np.nan} | changes
    schema = record_schema(
        "alert",
        objectId="string",
        candid="long",
        candidate=candidate,
        prv_candidates=["null", {"type": "array", "items": earlier}],
    )
    return container(schema, [{"objectId": name, "candid": 9, "candidate": values}])


def framed(number, schema, record):
    return b"\0" + number.to_bytes(4) + body(schema, record)


def environment(settings=None):
    def text(value):
        if isinstance(value, SecretStr):
            return value.get_secret_value()
        if isinstance(value, dict):
            return json.dumps(value, default=text)
        return ",".join(value) if isinstance(value, list) else str(value)

    given = settings.model_dump(exclude_unset=True) if settings else {}
    return os.environ | {f"FLUXBROKER_{name.upper()}": text(v) for name, v in given.items()}


def fluxbroker(*arguments, settings=None, status=0, **options):
    options = {"env": environment(settings), "timeout": 600} | options
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == status, result.stderr
    return result


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return found
