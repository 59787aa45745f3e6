"""Several people and one queue."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from broker.base.errors import FluxbrokerError
from broker.bench.workload import filled_database
from broker.objects.facts import name_of
from broker.objects.remarks import Saying
from broker.objects.scanning import rankings
from broker.objects.selection import Selection
from broker.service.client import Client
from broker.service.scanning import HOLD, MOST_COUNTED, SKIP, Scanner
from broker.store.user_tables import held_cards, skipped_cards
from tests.support import alerts_of, curve_of, store

N_OBJECTS = 70
EVERYTHING = rankings(Selection())
GOOD, JUNK = Saying(mark="good"), Saying(mark="junk")


@pytest.fixture
def site(postgres):
    with Client(filled_database(postgres, N_OBJECTS)) as client:
        yield client


def scanner(client, user):
    client.accounts.add(user, password := "a long enough password")
    visitor = client.accounts.by_cookie(client.accounts.log_in(user, password, ""))
    return Scanner(user, visitor.session)


def dealt(client, who, keep=(), more=3, queue=EVERYTHING):
    return [
        name_of(card.stored.facts) for card in client.scanning.deal(who, queue, keep, more).cards
    ]


def let_pass(client, table, time):
    with client._database.writing() as connection:
        connection.execute(table.update().values(ends_at=table.c.ends_at - time))


def test_each_person_gets_the_best_that_nobody_holds_or_has_marked(site):
    best = [name_of(row) for row in site.objects(probability_of="supernova").to_dict("records")]
    vera, fritz = scanner(site, "vera"), scanner(site, "fritz")
    site.mark(best[0], "junk"), site.mark(best[1], type="SN Ia"), site.mark(best[2], note="Look.")
    assert dealt(site, vera) == dealt(site, vera) == best[2:5]  # a reload changes nothing
    assert dealt(site, fritz) == best[5:8]

    site.mark(best[3], "good")
    again = site.scanning.deal(vera, EVERYTHING, best[2:6], 0)
    assert (again.lost, again.others) == ([best[3], best[5]], {"fritz": 3})
    assert again.n_waiting > MOST_COUNTED

    site.scanning.leave(vera)
    assert dealt(site, fritz, best[5:8], 2) == [best[2], best[4]]
    assert dealt(site, vera) == best[8:11]
    let_pass(site, held_cards, HOLD)
    assert dealt(site, vera) == [best[2], *best[4:6]]


def test_a_skipped_card_goes_to_others_at_once_and_comes_back_the_next_night(site):
    vera, fritz = scanner(site, "vera"), scanner(site, "fritz")
    first, second = dealt(site, vera, more=2)
    site.scanning.skip(vera, first)
    assert dealt(site, vera, more=1) == [second]
    assert dealt(site, fritz, more=1) == [first]
    site.scanning.leave(fritz)
    let_pass(site, skipped_cards, SKIP)
    assert dealt(site, vera, more=1) == [first]


def test_the_first_mark_stands_and_the_second_persons_note_is_kept(site):
    vera, fritz = scanner(site, "vera"), scanner(site, "fritz")
    (name,) = dealt(site, vera, more=1)
    first = site.scanning.decide(vera, name, GOOD, "a")
    assert site.scanning.decide(vera, name, GOOD, "a") == first  # as after a lost reply
    bare = site.scanning.decide(fritz, name, JUNK, "b")
    assert (bare.remark, bare.conflict.in_the_way) == (None, {"mark": first.remark})
    for _ in range(2):
        late = site.scanning.decide(fritz, name, Saying(mark="junk", note="A dipole."), "c")
        assert late.contested == {"mark": "junk"}
        assert (late.remark.mark, late.remark.note) == (None, "A dipole.")
    assert len(site.marking.of(name)) == 2

    site.scanning.leave(vera)
    site.scanning.undo(vera, name, "a")
    assert name not in dealt(site, fritz)
    assert site.scanning.deal(vera, EVERYTHING, [name], 0).lost == []


def test_the_first_type_stands_with_its_redshift(site):
    fritz = scanner(site, "fritz")
    (name,) = dealt(site, fritz, more=1)
    site.mark(name, type="SN Ia", redshift=0.05, author="vera")
    late = site.scanning.decide(fritz, name, Saying(mark="good", type="SN II"))
    assert late.contested == {"type": "SN II"} and "vera said SN Ia" in str(late.conflict)
    facts = site.look_up(name).facts
    assert (facts["mark"], facts["team_type"], facts["team_redshift"]) == ("good", "SN Ia", 0.05)


def test_people_who_scan_at_once_mark_every_object_and_none_twice(site):
    def scan(who):
        chance, hand, n_marked = random.Random(who.user), [], 0
        while hand := hand + dealt(site, who, hand, 3 - len(hand)):
            decision = site.scanning.decide(who, hand[0], GOOD, "first")
            if chance.random() < 0.2:
                site.scanning.undo(who, hand[0], "first")
                decision = site.scanning.decide(who, hand[0], JUNK)
            assert decision.conflict is None
            hand, n_marked = hand[1:], n_marked + 1
        return n_marked

    with ThreadPoolExecutor(3) as pool:
        shares = list(pool.map(scan, [scanner(site, user) for user in "abc"]))
    assert sum(shares) == N_OBJECTS == len(site.objects(mark=["good", "junk"]))
    assert min(shares) > 0


def test_a_queue_has_the_unclassified_last_and_an_object_under_one_of_its_ids(pipeline, client):
    lone = alerts_of(curve_of(1), "no-class", ra=50.0)[0]
    store(pipeline, [alerts_of(curve_of(8), "one", ra=10.0)[-1], lone])
    with pipeline.database.writing() as connection:
        connection.exec_driver_sql(
            "UPDATE objects SET top_class = NULL, top_probability = NULL, probabilities = NULL, "
            "supernova_probability = NULL WHERE object_id = 'no-class'"
        )
    vera, fritz = scanner(client, "vera"), scanner(client, "fritz")
    assert dealt(client, vera) == ["rubin:one", "rubin:no-class"]
    store(pipeline, alerts_of(curve_of(10), "later", survey="ztf", ra=10.0)[-1:])
    assert "later" in list(client.objects()["object_id"])
    assert dealt(client, fritz) == []


def test_a_selection_of_what_is_marked_is_no_queue():
    for given in ({"mark": "good"}, {"has_team_type": True}):
        with pytest.raises(FluxbrokerError, match="nobody has marked"):
            rankings(Selection.of(**given))
