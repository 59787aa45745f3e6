import pytest

from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from tests.support import container, record_schema


@pytest.mark.parametrize(("drb", "score"), [(0.02, 0.02), (0.0, 0.9), (None, 0.9)])
def test_a_drb_of_exactly_zero_is_a_placeholder_and_no_artefact(drb, score):
    empty = dict.fromkeys(("fid", "magpsf", "sigmapsf", "isdiffpos", "ra", "dec"), "null")
    candidate = record_schema(
        "candidate", jd="double", drb=["null", "double"], rb="double", **empty
    )
    schema = record_schema(
        "alert", objectId="string", candid="long", candidate=candidate, prv_candidates="null"
    )
    record = {"objectId": "a", "candid": 1, "candidate": {"jd": 2_458_500.5, "drb": drb, "rb": 0.9}}
    (alert,) = Decoder(Schemas()).decode(container(schema, [record]))
    assert alert.context.real_bogus == score
