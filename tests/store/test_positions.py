import pytest

from broker.store import counts, positions
from broker.store.positions import InKafka, Resumed, Stored, resumed

AT_50 = Stored(next_offset=50, end_offset=60, topic_id="a")


@pytest.mark.parametrize(
    ("stored", "kafka", "expected"),
    [
        pytest.param(AT_50, InKafka("a", 0, 90, 40), (50, 40, 0, False), id="a crash"),
        pytest.param(AT_50, InKafka("a", 45, 90, 40), (50, 45, 0, False), id="read, then gone"),
        pytest.param(AT_50, InKafka("a", 70, 90, 80), (70, 70, 20, True), id="an old backup"),
        pytest.param(AT_50, InKafka("b", 0, 90, 50), (0, 0, 10, False), id="made again"),
        pytest.param(AT_50, InKafka("a", 5, 30, 50), (5, 5, 0, False), id="cut short"),
        pytest.param(None, InKafka("a", 0, 90, 80, True), (0, 0, 0, True), id="newer than it"),
        pytest.param(None, InKafka("a", 0, 90, 80), (80, 80, 0, False), id="set by a tool"),
    ],
)
def test_reading_goes_on_from_what_is_surely_stored(stored, kafka, expected):
    assert resumed(stored, kafka) == Resumed(*expected, kafka.topic_id)


def test_what_was_unread_in_a_deleted_topic_is_counted_once(pipeline):
    with pipeline.database.writing() as connection:
        positions.begin(connection, "g", {("gone", 0): AT_50, ("kept", 0): AT_50})
        assert [positions.write_off(connection, "g", ["gone"]) for _ in range(2)] == [10, 0]
        assert counts.overview(connection).expired == 10
