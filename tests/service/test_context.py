"""Context from the packet to the database, and out again."""

import re
from dataclasses import replace

import pandas as pd
import pytest
import sqlalchemy as sa

import broker
from broker.alerts.decode import Decoder
from broker.alerts.files import read_packets
from broker.alerts.schemas import Schemas
from broker.context.record import Context
from broker.objects.corrections import set_redshift
from broker.service import revise
from broker.tables import export
from tests.support import alerts_of, assert_same_answers, curve_of, fluxbroker, store


def add_catalog(folder, text, *flags):
    (folder / "mine.csv").write_text(text)
    fluxbroker("catalogs", "add", folder / "mine.csv", *flags)


def test_for_real_packets_the_current_answer_equals_classify_on_the_exports(
    data, pipeline, client, tmp_path
):
    decoder = Decoder(Schemas(data / "alerts/schemas"))
    paths = [data / "alerts" / name for name in ("ztf", "rubin", "elasticc")]
    store(pipeline, [a for _, packet in read_packets(paths) for a in decoder.decode(packet)])
    stored = client.objects()
    points = pd.concat(map(client.photometry, stored["survey"] + ":" + stored["object_id"]))
    assert len(stored) > 60 and points["flagged"].sum() > 20
    assert stored["mwebv"].notna().all() and stored["host_name"].notna().sum() > 2

    assert_same_answers(stored, broker.classify(points, stored))
    export.write(points, tmp_path / "points.csv")
    export.write(stored, tmp_path / "objects.csv")
    assert_same_answers(stored, broker.classify(tmp_path / "points.csv", tmp_path / "objects.csv"))


def test_flags_are_stored_and_in_the_view(pipeline, client):
    plain = curve_of(4)
    curve = replace(
        plain, detected=plain.mjd > plain.mjd[1], flagged=plain.mjd[[1, 0, 1, 0]] > plain.mjd[0]
    )
    store(pipeline, alerts_of(curve))
    assert client.look_up("1").curve == curve
    with pipeline.database.reading() as connection:
        rows = connection.execute(sa.text("SELECT detected, flagged FROM photometry ORDER BY mjd"))
        assert rows.all() == [(False, True), (False, False), (True, True), (True, False)]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_an_object_keeps_its_best_score_in_any_order(pipeline, client, order):
    for i in order:
        store(pipeline, [alerts_of(curve_of(3), real_bogus=(0.4, 0.9, 0.1)[i])[i]])
    assert client.look_up("1").facts["real_bogus"] == 0.9


def test_a_users_redshift_outranks_the_surveys_which_outranks_a_rougher_photo_z(
    own_catalogs, pipeline, client, tmp_path
):
    def redshift():
        facts = client.look_up("1").facts
        return facts["redshift"], facts["redshift_source"], facts["host_name"]

    galaxy = "name,ra,dec,z,redshift_kind,redshift_err\nNGC 1,10,-20.001,0.03,photometric,0.02\n"
    add_catalog(tmp_path, galaxy, "--kind", "galaxies")
    plain = alerts_of(curve_of(4))
    with_photo_z = alerts_of(curve_of(4), redshift=0.2, redshift_err=0.01)
    store(pipeline, [plain[1]])
    assert redshift() == (0.03, "mine", "NGC 1")
    store(pipeline, [with_photo_z[0]])
    store(pipeline, [plain[2]])
    assert redshift() == (0.2, "survey", "NGC 1")
    own = Context(redshift=0.05, redshift_source="user")
    revise.revise(pipeline, [("rubin", "1")], "user", lambda tracked: set_redshift(tracked, own))
    store(pipeline, [with_photo_z[3]])
    assert redshift() == (0.05, "user", "NGC 1")


def test_a_running_worker_follows_the_catalogues_and_keeps_what_packets_said(
    own_catalogs, pipeline, client, tmp_path
):
    def tns():
        facts = client.look_up("1").facts
        return facts["tns_name"], facts["tns_type"]

    alerts = alerts_of(curve_of(3))
    store(pipeline, alerts_of(curve_of(3), tns_type="SN Ia")[:1])
    add_catalog(tmp_path, "name,ra,dec\nAT 2023a,10,-20\n", "--kind", "tns")
    store(pipeline, alerts[1:2])
    assert tns() == ("AT 2023a", "SN Ia")
    fluxbroker("catalogs", "remove", "mine")
    store(pipeline, alerts[2:])
    assert tns() == (None, "SN Ia")


def test_one_supernova_under_two_ids_points_each_to_the_other(data, pipeline, client, tmp_path):
    store(pipeline, pipeline.decoder.decode((data / "cases/two-ids/input.avro").read_bytes()))
    store(pipeline, alerts_of(curve_of(1), "simulated", ra=0.81429, dec=16.14568, simulated=True))
    store(pipeline, alerts_of(curve_of(1), "further", ra=0.81429, dec=16.1475))
    for name, other in (("ZTF21zzfirst", "ZTF21zzsecnd"), ("ZTF21zzsecnd", "ZTF21zzfirst")):
        assert client.neighbours(name).to_numpy().tolist() == [
            ["ztf", other, pytest.approx(1.6, abs=0.15)]
        ]
    assert client.objects(survey="ztf").other_ids.tolist() == ["ztf:ZTF21zzfirst"]
    assert client.neighbours("simulated").empty
    shown = fluxbroker("show", "ZTF21zzfirst", settings=pipeline.settings, cwd=tmp_path).stdout
    assert re.search(r"Also +ztf:ZTF21zzsecnd", shown) and "Milky Way E(B−V)" in shown
