import pytest
from confluent_kafka import KafkaError, KafkaException

from broker.stream.cluster import once_settled


def refusing(*codes):
    left = list(codes)

    def request(answer):
        if left:
            raise KafkaException(KafkaError(left.pop(0)))
        return answer

    return request


def test_a_cluster_that_is_still_choosing_its_coordinator_is_asked_again():
    request = refusing(KafkaError.NOT_COORDINATOR, KafkaError.COORDINATOR_LOAD_IN_PROGRESS)
    assert once_settled(request, "offsets") == "offsets"


def test_a_real_refusal_is_not_waited_out():
    with pytest.raises(KafkaException):
        once_settled(refusing(KafkaError.GROUP_AUTHORIZATION_FAILED), "offsets")
