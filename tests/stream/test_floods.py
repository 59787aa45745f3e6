from broker.alerts.received import DeadLetter, Received
from broker.stream import floods
from broker.stream.floods import BURST, Floodgate

GOOD = Received([])


def unreadable(cause):
    return Received([], DeadLetter("t[0]@0", "t", cause, b""))


def test_one_cause_is_held_back_whatever_its_numbers_and_others_pass(monkeypatch):
    now = 1_000.0
    monkeypatch.setattr(floods.time, "monotonic", lambda: now)
    gate, flood = Floodgate(), [unreadable(f"broken near byte {i:,}") for i in range(3 * BURST)]
    assert sum(map(gate.admits, flood)) == BURST
    assert gate.admits(GOOD) and gate.admits(unreadable("the message is empty"))
    now += 3 * floods.SECONDS_PER_LETTER
    assert sum(map(gate.admits, flood)) == 3


def test_steady_garbage_among_good_alerts_is_never_held_back():
    gate, stream = Floodgate(), [*[GOOD] * 20, unreadable("junk")] * 2 * BURST
    assert all(map(gate.admits, stream))


def test_a_classifier_that_fails_on_everything_pauses_the_stream(monkeypatch):
    monkeypatch.setattr(floods.time, "monotonic", lambda: 1_000.0)
    gate, n_failed = Floodgate(), 0
    for _ in range(50):
        size = sum(gate.admits(GOOD) for _ in range(gate.batch_size(200)))
        gate.note_unanswered([unreadable("the classifier failed").dead_letter] * size)
        n_failed += size
    assert BURST <= n_failed < 1.2 * BURST
