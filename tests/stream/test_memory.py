import gc
from unittest.mock import Mock

from broker.objects.tracking import Tracked
from broker.stream.source import Raw
from broker.stream.worker import Worker
from tests.support import rubin_packet, source


def n_working_copies():
    return sum(type(one) is Tracked for one in gc.get_objects())


def test_a_batch_with_linked_ids_is_let_go_without_waiting_for_pythons_collector(pipeline, client):
    packets = [Raw(rubin_packet(source(i, diaObjectId=i)), "file") for i in (1, 2)]
    messages = Mock(poll=Mock(side_effect=[*packets, None, None]), offset_ranges=dict)
    worker = Worker(pipeline, messages, send=None)
    gc.collect()
    gc.disable()
    try:
        before = n_working_copies()
        assert [worker.step(), worker.step()] == [2, 0]
        assert n_working_copies() == before
    finally:
        gc.enable()
    assert len(client.objects()) == 1
