import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import broker
from broker.alerts.gravitational import read_notice
from broker.base.errors import FluxbrokerError
from broker.objects.counterparts import match, matches
from broker.objects.events import Event
from broker.objects.filters import Filter
from broker.objects.selection import Selection
from broker.service.notifier import notifying
from broker.service.settings import Settings
from broker.service.skymaps import News, SkyMaps
from broker.store import skymaps
from broker.store.prune import prune
from broker.store.tables import outbox
from broker.stream.gcn import follow_files
from broker.tables.points import read_curve
from broker.tables.skymaps import map_in
from tests.hooks import telling
from tests.skymaps import EVENT_MJD, map_of, notice_of
from tests.support import alerts_of, curve_of, flagged_point, fluxbroker, store, wait_for

GW170817_MJD = 57_982.529
KILONOVA_PLACE = {"ra": 197.45037, "dec": -23.38148}


def read(data):
    return map_in(data, "map", 2**30)


def add(pipeline, name, n=6, start=60_000.0, **facts):
    store(pipeline, alerts_of(curve_of(n, start=start), name, **facts)[-1:])


def names(client, **conditions):
    return client.objects(**conditions)["object_id"].tolist()


@pytest.fixture
def map_file(tmp_path):
    (path := tmp_path / "event.fits").write_bytes(map_of())
    return path


def test_at2017gfo_comes_first_on_its_map_and_its_twin_of_a_year_before_is_not_listed(
    pipeline, client, data
):
    kilonova = read_curve(data / "rare/fast_lightcurves.csv.xz", "AT2017gfo", None)[0]
    host = {"redshift": 0.0097, "redshift_source": "user"}

    def put(name, curve, days=0.0, **facts):
        moved = type(curve).of(curve.mjd + days, *curve.columns[1:])
        store(pipeline, alerts_of(moved, name, **facts)[-1:])

    put("AT2017gfo", kilonova, **KILONOVA_PLACE, **host)
    put("year-before", kilonova, -365, ra=197.46, dec=-23.39, **host)
    put("elsewhere", kilonova, ra=190.0, dec=-10.0, **host)
    # The rivals are all in the middle of the map.
    put("too-far", kilonova, ra=197.4, dec=-25.6, redshift=0.08, redshift_source="user")
    put("one-point", kilonova[:1], ra=197.4, dec=-25.65)
    for i, facts in enumerate([{}, host, {"redshift": 0.1}]):
        put(f"sn{i}", curve_of(16, i, GW170817_MJD + 1), ra=197.4, dec=-25.7 - i / 50, **facts)

    sky = data / "streams/gw170817_flat.fits.gz"
    printed = fluxbroker("query", "--skymap", sky, "--format", "csv", settings=pipeline.settings)
    listed = pd.read_csv(io.StringIO(printed.stdout)).set_index("object_id")
    assert listed.index[0] == "AT2017gfo", listed.iloc[:, -8:].to_string()
    assert set(listed.index[1:]) == {"too-far", "one-point", "sn0", "sn1", "sn2"}
    first = listed.loc["AT2017gfo"]
    assert first["map_level"] == pytest.approx(0.758, abs=0.001)
    assert listed["map_level"][1:].max() < 0.3
    assert abs(first["distance_sigma"]) < 1 and listed.loc["too-far", "distance_sigma"] > 10
    assert first["kilonova_chance"] == first["kind_kilonova"]
    assert "AT2017gfo" not in names(client, skymap=sky, credible_level=0.7)
    targets = broker.tonight(client, "las-campanas", "2017-08-17", skymap=str(sky))
    assert targets["object_id"][0] == "AT2017gfo" and "one-point" in set(targets["object_id"])


def test_only_what_appeared_in_the_region_soon_after_is_listed(pipeline, client, map_file):
    add(pipeline, "middle", ra=10.0)
    store(pipeline, alerts_of(flagged_point(), "one-point", ra=11.0))
    add(pipeline, "edge", ra=10.0, dec=-27.0)
    add(pipeline, "before", start=EVENT_MJD - 1, ra=12.0)
    add(pipeline, "seen-before", ra=13.0, first_seen_mjd=EVENT_MJD - 20)
    add(pipeline, "late", start=EVENT_MJD + 20, ra=14.0)
    add(pipeline, "nowhere", ra=None)

    def found(**conditions):
        return set(names(client, skymap=map_file, **conditions))

    assert found() == {"middle", "one-point"}
    assert found(credible_level=0.99) == found(credible_level=1) == {"middle", "one-point", "edge"}
    assert found(within_days=30) == {"middle", "one-point", "late"}
    assert found(event_time=EVENT_MJD - 2) == {"middle", "one-point", "before"}
    assert found(classes="unclassified") == {"one-point"}
    assert client.count(Selection(skymap=map_file), None) == 2
    empty = client.objects(skymap=map_file, within_days=0.1)
    assert empty.empty and "map_score" in empty
    shown = fluxbroker("query", "--skymap", map_file, "--limit", 1, settings=pipeline.settings)
    assert "map_score" in shown.stdout and len(shown.stdout.splitlines()) == 2
    assert "event.fits: 2023-02-24 00:00:00 UTC, 90% within 130" in shown.stderr


def test_a_filter_passes_what_a_list_finds_and_pages_join_up(pipeline, client, tmp_path):
    rng = np.random.default_rng(0)
    (path := tmp_path / "across.fits").write_bytes(map_of(ra=0.0, dec=0.0))
    for i in range(40):
        place = {"ra": rng.normal(0, 4) % 360, "dec": rng.normal(0, 4)}
        facts = {"survey": ["ztf", "rubin"][i % 2], "redshift": rng.uniform(-0.05, 0.08), **place}
        add(pipeline, str(i), 1 + i % 5, EVENT_MJD + rng.uniform(-3, 16), **facts)
    for i in range(4):  # of one score
        add(pipeline, f"tied{i}", 1, ra=0.3 + i / 500, dec=0.3)
    everything = client.page(Selection(), "newest", 100).rows
    for more in ({}, {"max_distance_sigma": 2}, {"credible_level": 0.5}, {"survey": "ztf"}):
        rule = Filter(topic="t", skymap=str(path), **more)
        passing = [row for row in everything if rule.passes(row, 0, [rule.event_in_file])]
        by_time = client.page(rule, "newest", 100).rows
        assert [row["object_id"] for row in by_time] == [row["object_id"] for row in passing] != []
        ranked = client.page(rule, None, 100).rows
        assert sorted(ranked, key=by_time.index) == by_time
        scores = [row["match"]["map_score"] for row in ranked]
        assert scores == sorted(scores, reverse=True)
        pages = [client.page(rule, None, 2)]
        while pages[-1].next:
            pages.append(client.page(rule, None, 2, after=pages[-1].next))
            assert client.page(rule, None, 2, before=pages[-1].previous) == pages[-2]
        assert [row for page in pages for row in page.rows] == ranked


def facts_at_the_peak(kilonova=None, **changes):
    unknown = "redshift redshift_err redshift_kind team_redshift known_kind supernova_probability"
    facts = dict.fromkeys([*unknown.split(), "probabilities"]) | {"kinds": {}}
    if kilonova is not None:
        facts |= {"probabilities": {"other": 1.0}, "kinds": {"kilonova": kilonova}}
    return facts | {"ra": 10.0, "dec": -20.0, "start_mjd": EVENT_MJD + 1} | changes


def test_the_ranking_weighs_kind_and_distance():
    choice, events = Selection(skymap="a"), [Event("a", EVENT_MJD, read(map_of(mpc=200)).sky)]

    def score(**facts):
        return match(choice, events, facts_at_the_peak(**facts))["map_score"]

    rough = {"redshift_kind": "photometric"}
    assert score(kilonova=0.9) > score() > score(kilonova=0.0) == score(known_kind="star") > 0
    assert score(supernova_probability=0.9, probabilities={"Ia": 0.9}, kinds={}) == score()
    assert score(redshift=0.045) > score(redshift=0.045, **rough) > score()
    assert score() > score(redshift=0.5, **rough) > score(redshift=0.5) > 0
    assert score(redshift=0.09, redshift_err=0.05) > 10 * score(redshift=0.09)
    assert score(z_estimate=0.5, z_estimate_err=0.01) == score()
    assert score(redshift=0.5, team_redshift=0.045, **rough) == score(redshift=0.045)
    strict = Selection(skymap="a", min_kilonova_chance=0.5)
    passed = [match(strict, events, facts_at_the_peak(p)) is not None for p in (0.9, None, 0.1)]
    assert passed == [True, True, False]
    # At 10 Mpc, 400 km/s of its own changes a galaxy's redshift by more than half.
    near = [Event("a", EVENT_MJD, read(map_of(mpc=10)).sky)]
    (moving,) = matches(choice, near, [facts_at_the_peak(redshift=(700 + 400) / 3e5)])
    assert 0.5 < moving["distance_sigma"] < 1


def test_a_map_without_a_time_asks_for_one(client, tmp_path):
    (path := tmp_path / "timeless.fits").write_bytes(map_of(MJD_OBS=None))
    with pytest.raises(FluxbrokerError, match="--event-time"):
        client.objects(skymap=path)
    with pytest.raises(FluxbrokerError, match="time of day"):
        client.objects(skymap=path, event_time="2023-02-24")
    with pytest.raises(FluxbrokerError, match="needs a sky map"):
        client.objects(credible_level=0.5)
    assert client.objects(skymap=path, event_time="2023-02-24 03:00").empty


def follow(settings, folder, *notices, **options):
    for i, notice in enumerate(notices):
        (folder / f"{i}.json").write_bytes(notice)
    follow_files(settings, [folder / f"{i}.json" for i in range(len(notices))], **options)


def told(hook):
    return [body["object_id"] for _, body in hook.received]


def test_a_map_meets_what_is_stored_and_what_comes_until_it_is_retracted(
    pipeline,
    client,
    hook,
    tmp_path,
):
    rule = {"skymap": "any", "topic": "mergers"}
    settings = pipeline.settings = telling(pipeline.settings, hook, rule, plain="http")

    def arrive(name, **place):
        with notifying(settings):
            add(pipeline, name, n=1, **place)

    arrive("further", ra=13.0)
    arrive("stored", ra=10.0)
    arrive("east", ra=100.0)
    follow(settings, tmp_path, first := notice_of())
    assert told(hook) == ["stored", "further"]
    assert "In the 1% region of S230224a, first seen 1.1 days after" in hook.received[0][1]["text"]
    arrive("later", ra=11.0)
    follow(settings, tmp_path, notice_of(stage="UPDATE", minute=9, sky=map_of(ra=100.0)))
    follow(settings, tmp_path, first, notice_of(stage="INITIAL", minute=5))  # again, and late
    arrive("in-the-old-map", ra=9.0)
    assert told(hook) == ["stored", "further", "later", "east"]
    assert names(client, skymap="s230224A") == ["east"]
    with pipeline.database.reading() as connection:
        keys = connection.scalars(sa.select(outbox.c.key).where(outbox.c.topic == "mergers"))
        assert list(keys) == ["rubin:later"]

    follow(settings, tmp_path, notice_of(stage="RETRACTION", minute=10))
    follow(settings, tmp_path, notice_of(stage="UPDATE", minute=11))
    arrive("after-the-end", ra=101.0)
    assert len(told(hook)) == 4 and names(client, skymap="any") == []
    with pytest.raises(FluxbrokerError, match="S230224a has been retracted"):
        client.objects(skymap="S230224a")


def test_any_leaves_out_mocks_and_weak_events(pipeline, client, tmp_path):
    add(pipeline, "1")
    others = notice_of("MS230224a"), notice_of("TS230224a"), notice_of(significant=False)
    follow(pipeline.settings, tmp_path, *others)
    assert client.skymaps.names() == ["S230224a"] and names(client, skymap="S230224a") == ["1"]
    follow(pipeline.settings, tmp_path, *others, mocks=True)
    assert (names(client, skymap="any"), names(client, skymap="any-mock")) == ([], ["1"])
    follow(pipeline.settings, tmp_path, notice_of("S230224b", properties={"HasNS": 0.01}))
    assert client.objects(skymap="any")["skymap"].tolist() == ["S230224b"]
    assert names(client, skymap="any", min_neutron_star=0.1) == []


def test_a_map_that_is_removed_or_pruned_needs_a_newer_notice(pipeline, client, tmp_path):
    both = notice_of("S230224a"), notice_of("S230224b")
    follow(pipeline.settings, tmp_path, *both)
    client.skymaps.add("mine", read(map_of()))
    client.skymaps.remove("S230224a")
    assert prune(pipeline.database, 0)["sky maps"] == 1
    follow(pipeline.settings, tmp_path, *both, notice_of("S230224b", "UPDATE"))
    assert sorted(client.skymaps.names()) == ["S230224b", "mine"]


def test_a_map_that_comes_during_a_batch_still_meets_its_objects(pipeline, hook):
    from broker.alerts.received import Received
    from broker.service.ingest import ingest

    settings = pipeline.settings = telling(pipeline.settings, hook, {"skymap": "any"}, plain="http")
    maps = SkyMaps(pipeline.database, settings.filters)
    news = News.of(read_notice(notice_of()))
    follower = threading.Thread(target=lambda: (maps.take(news), maps.announce()))
    waits = sa.text(
        "SELECT count(*) FROM pg_locks, pg_database WHERE locktype = 'advisory' AND NOT granted "
        "AND database = pg_database.oid AND datname = current_database()"
    )
    with notifying(settings):
        with pipeline.database.writing() as connection:
            ingest(connection, [Received(alerts_of(curve_of(1)))], pipeline)
            follower.start()
            wait_for(lambda: connection.scalar(waits) or not follower.is_alive())
        follower.join()
    assert told(hook) == ["1"]


def test_a_login_does_not_wait_for_a_batch_that_holds_the_maps(pipeline, client):
    client.accounts.add("vera", password := "a long enough password")
    with ThreadPoolExecutor(1) as pool, pipeline.database.writing() as connection:
        skymaps.keep_unchanged(connection, [Selection(skymap="any")])
        assert pool.submit(client.accounts.log_in, "vera", password, "here").result(timeout=50)


def test_a_teams_redshift_can_bring_an_object_to_a_maps_distance(pipeline, hook):
    rule = {"skymap": "any", "max_distance_sigma": 3}
    settings = telling(pipeline.settings, hook, rule, plain="http")
    add(pipeline, "1", redshift=0.3)
    with broker.Client(settings) as team:
        with notifying(settings):
            team.skymaps.add("event", read(map_of()))
        assert told(hook) == []
        with notifying(settings):
            team.mark("1", type="kilonova", redshift=0.045)
    assert told(hook) == ["1"]


def test_a_filter_can_name_a_file_beside_its_settings(pipeline, map_file):
    config = map_file.with_name("site.toml")
    config.write_text('[filters.merger]\nskymap = "event.fits"\ntopic = "mergers"\n')
    pipeline.settings = Settings.load(config, database_url=pipeline.settings.database_url)
    pipeline.prepare()
    map_file.unlink()
    add(pipeline, "inside", ra=10.0)
    add(pipeline, "outside", ra=50.0)
    with pipeline.database.reading() as connection:
        keys = connection.scalars(sa.select(outbox.c.key).where(outbox.c.topic == "mergers"))
        assert list(keys) == ["rubin:inside"]
    assert "merger" in pipeline.setup


@pytest.mark.parametrize("kind", ["json", "avro"])
def test_the_published_examples_of_notices_are_read(pipeline, client, data, kind):
    first, last = (data / f"streams/gw_mock_{n}.{kind}" for n in ("preliminary", "retraction"))
    follow_files(pipeline.settings, [first], mocks=True)
    (row,) = client.skymaps.listed()
    assert row["is_mock"] and row["neutron_star"] > 0.9 and 1 < row["square_degrees"] < 5_000
    follow_files(pipeline.settings, [last, first], mocks=True)
    assert [row["state"] for row in client.skymaps.listed()] == [skymaps.RETRACTED]
