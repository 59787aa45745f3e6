"""Marks, types and notes."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pandas as pd
import pytest

from broker.base.errors import FluxbrokerError
from broker.objects import linking
from broker.objects.conflicts import Conflict, Seen
from broker.objects.filters import Filter
from broker.objects.remarks import Saying
from broker.service.marking import Marking
from broker.service.pipeline import Pipeline
from broker.service.revise import revise, revise_together
from broker.service.settings import Settings
from broker.store import notices, outbox
from broker.store.prune import prune
from tests.support import alerts_of, curve_of, fluxbroker, store

ALERTS = alerts_of(curve_of(8), "1")
IN_ZTF = alerts_of(curve_of(7, 1, start=60_001.0), "Z", survey="ztf", dec=-20 + 1 / 3600)
RUBIN, ZTF = ("rubin", "1"), ("ztf", "Z")
SAID = ["mark", "team_type", "team_redshift", "latest_note"]


def standing(client, name="1"):
    facts = client.look_up(name).facts
    return tuple(facts[key] for key in SAID)


def test_the_latest_of_each_kind_holds_and_an_undo_brings_back_the_one_before(pipeline, client):
    store(pipeline, ALERTS)
    client.mark("1", "Good", note="young", author="ann")
    client.mark("1", type=" SN  Ia ", redshift=0.03, author="bo")
    last = client.mark("1", "junk", type="CV", redshift=0, note="no:\r\na star", author="cy")
    assert standing(client) == ("junk", "CV", 0, "no:\na star")

    undone = client.unmark(last.number, author="ann")
    assert standing(client) == ("good", "SN Ia", 0.03, "young")
    assert (undone.author, undone.undone_by) == ("cy", "ann")
    assert undone.undone_at > undone.made_at
    assert client.unmark(last.number, author="bo") == undone
    assert client.remarks("1").author.tolist() == ["ann", "bo", "cy"]


def test_a_type_and_its_redshift_change_no_answer_now_or_later(pipeline, client):
    store(pipeline, ALERTS[:-1] + alerts_of(curve_of(8), "2")[:-1])
    client.mark("1", type="SN II", redshift=0.5)
    store(pipeline, ALERTS[-1:] + alerts_of(curve_of(8), "2")[-1:])
    revise(pipeline, [RUBIN, ("rubin", "2")], "reclassify")
    one, other = (client.history(name) for name in "12")
    assert one.p_Ia.tolist()[3:] == pytest.approx(other.p_Ia.tolist()[3:], abs=1e-3)
    assert one.redshift.isna().all()
    assert standing(client) == (None, "SN II", 0.5, None)


@pytest.mark.parametrize("said", [{"mark": "junk"}, {"type": "TDE"}, {"note": "look again"}])
def test_prune_keeps_an_object_with_a_remark_and_all_of_its_answers(pipeline, client, said):
    store(pipeline, ALERTS + IN_ZTF + alerts_of(curve_of(8), "2"))
    remark, n_answers = client.mark("1", **said), len(client.history("1"))
    assert prune(pipeline.database, 0)["objects"] == 1
    assert len(client.history("1")) == n_answers
    assert client.marking.of("Z") == [remark]

    client.unmark(remark.number)
    assert prune(pipeline.database, 0)["objects"] == 1


def test_prune_keeps_what_tns_has_typed_for_the_score(pipeline, client):
    store(pipeline, alerts_of(curve_of(8), "1", tns_type="SN Ia") + alerts_of(curve_of(8), "2"))
    n_answers = len(client.history("1"))
    assert prune(pipeline.database, 0)["objects"] == 1
    assert len(client.history("1")) == n_answers > 1


def test_linked_ids_share_their_remarks_and_parted_ones_keep_their_own(pipeline, client):
    store(pipeline, ALERTS[:3])
    client.mark("1", "good", note="nice")
    store(pipeline, IN_ZTF)
    assert client.objects(mark="good").object_id.tolist() == ["Z"]
    client.mark("Z", "junk", type="AGN")
    assert standing(client, "1") == standing(client, "Z") == ("junk", "AGN", None, "nice")

    revise_together(pipeline, [RUBIN, ZTF], "user", lambda found: linking.part(*found))
    assert standing(client, "1") == ("good", None, None, "nice")
    assert standing(client, "Z") == ("junk", "AGN", None, None)
    revise_together(pipeline, [RUBIN, ZTF], "user", lambda found: linking.join(*found))
    assert standing(client, "1") == ("junk", "AGN", None, "nice")


def test_of_people_who_decide_at_once_under_either_id_just_one_marks(pipeline, client):
    store(pipeline, ALERTS + IN_ZTF)
    together = threading.Barrier(6)

    def decide(i):
        together.wait()
        try:
            return client.marking.say("1Z"[i % 2], Saying(mark="good"), f"p{i}", if_unmarked=True)
        except Conflict as error:
            return error.in_the_way["mark"]

    with ThreadPoolExecutor(6) as pool:
        told = set(pool.map(decide, range(6)))
    assert list(told) == client.marking.of("1")


def test_a_new_type_without_a_redshift_keeps_the_one_before(pipeline, client):
    store(pipeline, ALERTS)
    client.mark("1", type="SN II", redshift=0.03)
    client.mark("1", type="SN IIn")
    assert standing(client) == (None, "SN IIn", 0.03, None)


def test_a_remark_replaces_only_what_its_writer_has_seen(pipeline, client):
    store(pipeline, ALERTS + IN_ZTF)
    client.mark("Z", "good", type="SN Ia", redshift=0.03, author="ann")

    def say(seen, **said):
        return client.marking.say("1", Saying(**said), "bo", seen=seen)

    stale = Seen(mark="good", type="SN Ia")
    unaware = (Seen(), {"mark": "junk"}), (Seen(), {"type": "CV", "note": "Flickers."})
    for seen, said in (*unaware, (stale, {"type": "SN Ia", "redshift": 0})):
        with pytest.raises(Conflict, match=r"ann said good, SN Ia at redshift 0\.03") as refusal:
            say(seen, **said)
    assert len(client.marking.of("1")) == 1
    say(Seen(), mark="good", type="SN Ia", note="To agree is no conflict.")
    say(refusal.value.standing, mark="junk", type="CV", redshift=0)
    assert standing(client)[:3] == ("junk", "CV", 0)


def test_a_program_that_replaces_a_colleagues_remark_is_told(pipeline, client, caplog):
    store(pipeline, ALERTS)
    client.mark("1", "good", author="ann"), client.mark("1", "junk", author="ann")
    client.mark("1", "junk", type="CV", author="bo")
    assert "replaces" not in caplog.text
    client.mark("1", type="SN Ia", author="ann")
    assert "bo said junk, CV. Your remark replaces that" in caplog.text


def test_a_remark_sent_again_with_its_key_is_stored_once_and_can_be_withdrawn(pipeline, client):
    store(pipeline, ALERTS + IN_ZTF)

    def say(name="1", author="ann", key="k", note="Young."):
        saying = Saying(mark="good", note=note)
        return client.marking.say(name, saying, author, key=key, seen=Seen())

    with ThreadPoolExecutor(4) as pool:
        (first,) = set(pool.map(say, "1Z1Z"))
    others = [say(author="bo"), say(key="another"), say(note="Edited, and sent again.")]
    assert client.marking.of("1") == [first, *others]
    client.mark("1", "junk", author="cy")
    assert say() == first  # no conflict: it came before the junk

    client.marking.withdraw("Z", "ann", "k")
    assert [one.stands for one in client.marking.of("1")] == [False, True, True, False, True]
    assert not say().stands


def test_a_filter_on_the_stream_sees_the_mark(pipeline, client):
    rules = {"kept": {"topic": "kept", "mark": ["good", "none"]}}
    filtering = Pipeline(Settings(database_url=pipeline.settings.database_url, filters=rules))

    def topics_of(alerts):
        store(filtering, alerts)
        topics = []
        outbox.publish(pipeline.database, lambda new: [topics.append(m.topic) for m in new])
        return topics

    with closing(filtering.database):
        assert "kept" in topics_of(ALERTS[:4])
        client.mark("1", "junk")
        assert "kept" not in topics_of(ALERTS[4:] + IN_ZTF)


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ({}, "give a mark"),
        ({"mark": "great"}, "mark: give 'good' or 'junk'"),
        ({"redshift": 0.1}, "with the type"),
        ({"type": "Ia", "redshift": float("nan")}, "redshift: give"),
        ({"type": "Ia", "redshift": 3000}, "redshift: give"),
        ({"type": "  "}, "type: give some text"),
        ({"note": "x" * 2001}, "at most 2,000"),
        ({"note": "a\x1b[2J"}, "U\\+001B"),
        ({"note": "a\0"}, "U\\+0000"),
        ({"note": "a\udc80"}, "note: "),
    ],
)
def test_what_cannot_be_stored_as_it_was_meant_is_refused(said, words):
    with pytest.raises(FluxbrokerError, match=words):
        Saying.of(**said)


def test_a_mark_makes_a_notice_due_at_once_for_the_filters_that_ask_for_it(pipeline):
    store(pipeline, ALERTS + IN_ZTF)
    rules = {"good": Filter(notify="team", mark="good"), "all": Filter(notify="team")}
    marking = Marking(pipeline.database, rules)

    def next_due():
        with pipeline.database.writing() as connection:
            return notices.next_due(connection, "team", None)

    marking.say("Z", Saying(mark="junk"), "ann")
    assert next_due() is None
    marking.say("Z", Saying(mark="good"), "ann")
    assert next_due() == ("team", "good", *RUBIN)


def test_the_commands_mark_list_export_and_undo_only_ones_own(pipeline, client):
    def run(*words, status=0):
        return fluxbroker(*words, settings=pipeline.settings, status=status)

    store(pipeline, ALERTS)
    run("mark", 1, "--type", "SN Ia", "--note", "=1+1\nsecond line", "--author", "ann")
    assert run("mark", 1, "junk").stdout.startswith("rubin:1: junk (remark 2, by ")
    assert "no remark by bo" in run("unmark", 1, "--author", "bo", status=1).stderr
    assert "undone by ann" in run("unmark", 1, "--author", "ann").stdout
    assert standing(client) == ("junk", None, None, None)
    assert "said junk. Your remark replaces" in run("mark", 1, "good", "--author", "bo").stderr
    listed = pd.read_csv(io.StringIO(run("marks", "--format", "csv").stdout))
    assert (listed.note[0], listed.undone_by[0]) == ("'=1+1\nsecond line", "ann")


def test_whoever_lacks_an_endpoints_address_can_mark_and_leaves_the_notice_to_a_worker(pipeline):
    store(pipeline, ALERTS)
    rules = {"good": Filter(notify="team", mark="good")}
    settings = Settings(database_url=pipeline.settings.database_url, filters=rules)
    fluxbroker("mark", 1, "good", settings=settings)
    with pipeline.database.writing() as connection:
        assert notices.next_due(connection, "team", None) == ("team", "good", *RUBIN)
