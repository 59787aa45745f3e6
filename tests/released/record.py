"""Have a release write a database and a model from made-up light curves, and note what it reads.

This runs on the release's own code. README.md gives the command.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psycopg2
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic

import broker
from broker.local.kafka import Kafka
from broker.local.postgres import Postgres, find_programs
from broker.local.services import scratch_folder
from broker.photometry.bands import LSST_AA, ZTF_AA
from broker.photometry.curve import LightCurve
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from tests import support
from tests.skymaps import map_of
from tests.support import alerts_of, curve_of

Row = dict[str, Any]

RUBIN_ID = 170587115523932323
LONE_ID = 170587115523932324  # detected once, and so not classified
SHARED_ID = 42  # in both PLAsTiCC and ELAsTiCC
LABELS = ("blue", "red")
N_LABELLED = 60  # enough that the model learns to use redshifts
N_PROBES = 8
PASSWORD = "a made-up password"


def rubin_sources() -> list[Row]:
    curve = curve_of(8, seed=1)
    return [
        support.source(i + 1, midpointMjdTai=mjd, band="gr"[i % 2], psfFlux=flux)
        for i, (mjd, flux) in enumerate(zip(curve.mjd, curve.flux_njy, strict=True))
    ]


def rubin_packets() -> list[bytes]:
    """The third alert comes late, and the sixth withdraws the second's source."""
    sources = rubin_sources()
    forced = [support.source(midpointMjdTai=59_995.0, psfFlux=-40.0)]
    withdrawn = sources[1] | {"timeWithdrawnMjdTai": 60_011.0}
    packets = [support.rubin_packet(sources[i], forced=forced) for i in (0, 1, 3, 4, 2)]
    packets.append(support.rubin_packet(sources[5], [withdrawn]))
    return [*packets, support.rubin_packet(support.source(20, diaObjectId=LONE_ID, ra=359.9))]


def ztf_packets() -> list[bytes]:
    point = {"jd": "double", "fid": "int", "magpsf": "double", "sigmapsf": "double"}
    candidate = support.record_schema(
        "candidate", **point, isdiffpos="string", ra="double", dec="double"
    )
    schema = support.record_schema(
        "alert", objectId="string", candid="long", candidate=candidate, prv_candidates="null"
    )
    packets = []
    for i, magnitude in enumerate((19.8, 19.1, 18.6, 18.5, 18.8)):
        seen = {"jd": 2_460_000.7 + 3 * i, "fid": 1 + i % 2, "magpsf": magnitude, "sigmapsf": 0.06}
        seen |= {"isdiffpos": "t", "ra": 201.5, "dec": 47.2}
        alert = {"objectId": "ZTF23madeup", "candid": 2**61 + i, "candidate": seen}
        packets.append(support.container(schema, [alert]))
    return packets


def elasticc_packets() -> list[bytes]:
    ids = {"diaSourceId": "long", "diaObjectId": "long"}
    numbers = dict.fromkeys(("midPointTai", "psFlux", "psFluxErr", "ra", "decl"), "double")
    schema = support.record_schema(
        "alert",
        alertId="long",
        diaSource=support.record_schema("diaSource", **ids, **numbers, filterName="string"),
        diaObject=support.record_schema(
            "diaObject",
            diaObjectId="long",
            hostgal_zphot="double",
            mwebv="null",
            hostgal_zphot_err="null",
        ),
        prvDiaSources="null",
        prvDiaForcedSources="null",
    ) | {"namespace": "elasticc.v0_9_1"}
    curve, packets = curve_of(4, seed=2), []
    for i, (mjd, flux) in enumerate(zip(curve.mjd, curve.flux_njy, strict=True)):
        seen = {"diaSourceId": 500 + i, "diaObjectId": SHARED_ID, "ra": 60.0, "decl": -45.0}
        seen |= {"midPointTai": mjd, "psFlux": flux, "psFluxErr": 100.0, "filterName": "ri"[i % 2]}
        host = {"diaObjectId": SHARED_ID, "hostgal_zphot": 0.4}
        alert = {"alertId": 900 + i, "diaSource": seen, "diaObject": host}
        packets.append(support.container(schema, [alert]))
    return packets


def replayed_packets() -> list[bytes]:
    name = str(SHARED_ID)
    return [packet.data for packet in support.packets_of({name: curve_of(6)}, {name: 0.3})]


def coloured_table(numbers: range) -> pd.DataFrame:
    """Odd objects are red and even ones blue. Those after the labelled ones are barely so."""
    frames = []
    for i in numbers:
        curve = curve_of(12, seed=i)
        slope = (1 if i % 2 else -1) * (1 if i < N_LABELLED else 0.05)
        flux = curve.flux_njy * (curve.wavelength_aa / 7_000) ** slope
        columns = {"mjd": curve.mjd.round(4), "band": list("griz") * 3, "flux_nJy": flux.round(1)}
        frames.append(pd.DataFrame({"object_id": i, **columns, "flux_err": 100.0, "detected": 1}))
    return pd.concat(frames).assign(band=lambda table: "lsst" + table["band"])


def records(frame: pd.DataFrame) -> list[Row]:
    """Every digit is kept, and a missing value is None."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def write_model(output: Path, scratch: Path) -> Row:
    coloured_table(range(N_LABELLED)).to_csv(scratch / "train.csv", index=False)
    labels = {"label": np.resize(LABELS, N_LABELLED), "redshift": np.linspace(0.1, 0.6, N_LABELLED)}
    pd.DataFrame(labels).to_csv(scratch / "labels.csv", index_label="object_id")
    support.fluxbroker(
        "transfer", "train.csv", "labels.csv", "--output", "colours", "--scale", 0.3, cwd=scratch
    )
    (output / "model").mkdir()
    for name in ("model.json", "network.tflite"):
        shutil.copy(scratch / "colours" / name, output / "model")

    probes = range(N_LABELLED, N_LABELLED + N_PROBES)
    coloured_table(probes).to_csv(output / "lightcurves.csv", index=False)
    redshifts = {"object_id": probes[:4], "redshift": [0.05, 0.2, 0.5, 1.1]}
    pd.DataFrame(redshifts).to_csv(output / "metadata.csv", index=False)
    tables = output / "lightcurves.csv", output / "metadata.csv"
    return {"classes": records(broker.classify(*tables, model=output / "model"))}


def dump(url: str) -> str:
    """Plain statements, without the comments and the commands that only psql understands."""
    command = [find_programs() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.sub(r"(?m)^(--.*|\\.*|)\n", "", text)


def read_database(url: str) -> Row:
    with broker.Client(url) as client:
        objects = client.objects()
        names = objects["survey"] + ":" + objects["object_id"]
        history = {name: records(client.history(name)) for name in names}
        photometry = {name: records(client.photometry(name)) for name in names}
    with psycopg2.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT * FROM photometry ORDER BY survey, object_id, mjd, wavelength_aa")
        view = pd.DataFrame(cursor.fetchall(), columns=[c.name for c in cursor.description])
    found = {"objects": records(objects), "history": history, "photometry": photometry}
    return found | {"view": records(view)}


def write_database(output: Path, scratch: Path, url: str, kafka: str) -> Row:
    def run(*words: object) -> str:
        return str(support.fluxbroker(*words, cwd=scratch).stdout)

    database, cluster = ("--database-url", url), ("--kafka", kafka)
    admin = AdminClient({"bootstrap.servers": kafka})
    admin.create_topics([NewTopic("alerts", 1)])["alerts"].result()
    # A dead letter: its schema is given only after the dump.
    (output / "schemas").mkdir()
    schema = support.rubin_schema()
    (output / "schemas" / "lsst.v11_1.alert.avsc").write_text(json.dumps(schema) + "\n")
    unknown = support.framed(1101, schema, {"diaSource": support.source(21, diaObjectId=LONE_ID)})
    producer = Producer({"bootstrap.servers": kafka})
    streamed = [*rubin_packets(), *ztf_packets(), *elasticc_packets(), *replayed_packets()]
    for packet in (*streamed, unknown):
        producer.produce("alerts", packet)
    assert producer.flush(60) == 0
    run("consume", "--until-idle", *database, *cluster)
    sent = run("tail", "--all", "--json", *cluster).splitlines()

    # Without Kafka, these answers stay in the outbox.
    (scratch / "own.csv").write_text("mjd,band,mag,mag_err\n60013.1,sdssr,20.6,0.05\n")
    run("add", RUBIN_ID, "--photometry", "own.csv", *database)
    run("add", f"plasticc:{SHARED_ID}", "--redshift", 0.123, *database)
    run("reclassify", f"elasticc:{SHARED_ID}", "--model", output / "model", *database)
    (output / "database.sql").write_text(dump(url))
    found = read_database(url) | {"status": json.loads(run("status", "--json", *database))}

    run("consume", "--until-idle", *database, *cluster)
    unsent = run("tail", "--all", "--json", *cluster).splitlines()
    found["unsent"] = [json.loads(line) for line in unsent if line not in sent]

    (output / "later").mkdir()
    sources, name = rubin_sources(), str(SHARED_ID)
    later = {
        "repeated": support.rubin_packet(sources[4]),
        "with_the_withdrawn_point": support.rubin_packet(sources[6], sources[:6]),
        "with_a_photo_z": support.packets_of({name: curve_of(7)}, {name: 0.3})[-1].data,
    }
    for title, packet in later.items():
        (output / "later" / f"{title}.avro").write_bytes(packet)
    run("consume", output / "later", *database)
    after = read_database(url)
    kept = ("revision", "trigger", "alert_id", "redshift", "n_points_used")
    answers = {
        name: [{key: row[key] for key in kept} for row in rows]
        for name, rows in after["history"].items()
    }
    return found | {"view_later": after["view"], "history_later": answers}


def write_site(output: Path, scratch: Path, url: str) -> Row:
    """What a site gathers besides its answers, and the faults that an upgrade has to mend."""
    settings = Settings(database_url=url)
    pipeline = Pipeline(settings, create=True)
    whole = curve_of(12)
    brighter = whole.with_fluxes(2 * whole.flux_njy, whole.flux_err_njy)
    star = curve_of(3, start=59_600.0).merged(curve_of(3, start=59_980.0))
    zeros = LightCurve.of([59_990.0, 59_995.0], [LSST_AA[2]] * 2, [0, 30], [100, 100], [0, 0])
    limit = LightCurve.of([59_995.0], ZTF_AA[:1], [0], [100], [0])
    beside = 1.5 / 3600
    alerts = [
        *alerts_of(whole[::2], "ZTF23twin", survey="ztf", ra=30.0),
        *alerts_of(whole[1::2], "twin", ra=30.0003),
        *alerts_of(star, "star", ra=50.0),
        *alerts_of(whole, "by-the-star", ra=50.0 + beside),
        *alerts_of(whole, "image-a", ra=70.0),
        *alerts_of(brighter, "image-b", ra=70.0 + beside),
        *alerts_of(whole, "joined-a", ra=90.0),
        *alerts_of(brighter, "joined-b", ra=90.001),
        *alerts_of(whole[::2], "parted-a", ra=110.0),
        *alerts_of(whole[1::2], "parted-b", ra=110.0003),
        *alerts_of(whole.merged(zeros), "zeros", ra=130.0),
        *alerts_of(whole.merged(limit), "ZTF23limit", survey="ztf", ra=150.0),
        *alerts_of(whole, "far", ra=170.0, redshift=4.0, redshift_source="Sherlock"),
    ]
    support.store(pipeline, alerts)
    pipeline.database.close()
    support.fluxbroker("join", "joined-a", "joined-b", settings=settings)
    support.fluxbroker("part", "parted-a", "parted-b", settings=settings)
    (scratch / "merger.fits").write_bytes(map_of(ra=30.0, degrees=1.0))
    support.fluxbroker("skymaps", "add", scratch / "merger.fits", settings=settings)
    with broker.Client(url) as client:
        client.mark("star", "junk", author="ada")
        client.unmark(client.mark("twin", "junk", author="ada").number, author="bo")
        client.mark("twin", "good", type="SN Ia", redshift=0.1, note="Si II", author="bo")
        client.accounts.add("ada", PASSWORD)
        secrets = {
            "password": PASSWORD,
            "token": client.accounts.add_token("ada", "script", can_write=True),
        }
        (output / "site.sql").write_text(dump(url))
        found = {"remarks": records(client.remarks()), "skymaps": client.skymaps.listed()}
    return {"site": found | secrets}


def main(output: Path) -> None:
    output.mkdir()
    with scratch_folder() as scratch:
        expected = write_model(output, scratch)
        with Postgres(scratch / "postgres") as postgres, Kafka(scratch / "kafka") as kafka:
            expected |= write_database(output, scratch, postgres.new_database(), kafka.address)
            expected |= write_site(output, scratch, postgres.new_database())
    text = json.dumps(expected, default=pd.Timestamp.isoformat)
    (output / "expected.json").write_text(text.replace("}, ", "},\n") + "\n")  # a row on each line


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
