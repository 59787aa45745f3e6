import io
import json

import fastavro
import pytest
from hypothesis import given
from hypothesis import strategies as st

import broker
from broker.alerts.classification import Encoding
from broker.alerts.output_schemas import (
    ELASTICC_SCHEMA,
    OWN_SCHEMA,
    RELEASED,
    OutputSchema,
    current,
    headers_to_send,
)
from broker.alerts.schemas import own_schema
from tests.support import ROOT, alerts_of, answered, body, curve_of

# Never change one of these: consumers hold messages that have them.
FINGERPRINTS = {
    "0.1.0": "1868fdbcf2e54341",
    "0.2.0": "921585d9fef9c4f1",
    "0.3.0": "2447d3326852efaa",
    "0.4.0": "8c44d93a7d2c8d34",
}
ELASTICC_FINGERPRINT = "1e92a2a0262d37cf"
FORMATS = ("fluxbroker", "registry", "json", "elasticc")
RECORDED = {
    f"{path.parent.name}-{message['format']}-{number}": message
    for path in sorted((ROOT / "tests/released").glob("*/messages.json"))
    for number, message in enumerate(json.loads(path.read_text()))
}


def released(version):
    return OutputSchema.read(RELEASED / f"classification-{version}.avsc")


def as_json(record):
    return json.loads(json.dumps(record, default=str))


@pytest.fixture(scope="module")
def answer(classifier):
    alerts = alerts_of(curve_of(9), sent_ms=1_700_000_000_123, redshift=0.1, redshift_err=0.01)
    return answered(alerts[-1:], classifier)[0]


def sent(answer, form):
    encoding = Encoding(form, schema_id=7)
    return encoding.encode(answer), headers_to_send(encoding.headers)


def test_the_schema_that_is_written_is_shipped_under_this_release():
    """If this fails, raise the version, and copy the schema to schemas/released under it."""
    shipped = [path.stem.partition("-")[2] for path in RELEASED.glob("*.avsc")]
    assert {version: released(version).fingerprint for version in shipped} == FINGERPRINTS
    assert current().fingerprint == FINGERPRINTS[broker.__version__]
    assert current(ELASTICC_SCHEMA).fingerprint == ELASTICC_FINGERPRINT


@pytest.mark.parametrize("version", FINGERPRINTS)
def test_fields_are_only_ever_added_at_the_end_and_may_be_null(version):
    def fields(schema):
        return json.loads(fastavro.schema.to_parsing_canonical_form(schema.parsed))["fields"]

    then, now = fields(released(version)), fields(current())
    assert now[: len(then)] == then
    assert all(field["type"][0] == "null" for field in now[len(then) :])


@pytest.mark.parametrize("version", FINGERPRINTS)
@pytest.mark.parametrize("form", ["fluxbroker", "registry"])
def test_a_consumer_with_a_releases_schema_reads_todays_bodies(answer, version, form):
    value, schema = sent(answer, form)[0], released(version)
    bare = io.BytesIO(value[5:] if form == "registry" else value)
    record = broker.decode(value)
    assert fastavro.schemaless_reader(bare, schema.parsed) == {n: record[n] for n in schema.fields}


@pytest.mark.parametrize("form", FORMATS)
def test_each_format_names_its_schema_and_gives_one_record_with_any_headers(answer, form):
    value, headers = sent(answer, form)
    own = {"schema": OWN_SCHEMA, "fingerprint": FINGERPRINTS[broker.__version__]}
    assert headers == {
        "fluxbroker": own,
        "elasticc": {"schema": ELASTICC_SCHEMA, "fingerprint": ELASTICC_FINGERPRINT},
    }.get(form, own | {"format": form})
    bare = io.BytesIO(sent(answer, form if form == "elasticc" else "fluxbroker")[0])
    expected = fastavro.schemaless_reader(bare, current(headers["schema"]).parsed)
    from_kafka = [(key, text.encode()) for key, text in headers.items()] + [("trace", None)]
    for given_headers in (headers, from_kafka, {"fingerprint": headers["fingerprint"]}, [], None):
        assert broker.decode(value, given_headers) == expected


@pytest.mark.parametrize("name", RECORDED)
def test_what_a_release_wrote_is_read_as_that_release_read_it(name):
    message = RECORDED[name]
    value, expected = bytes.fromhex(message["value"]), message["record"]
    schema = current(ELASTICC_SCHEMA)
    if message["format"] != "elasticc":
        schema = released(name.partition("-")[0])
        assert tuple(expected) == schema.fields
        expected = dict.fromkeys(current().fields) | expected
    for headers in (message["headers"], None, {"fingerprint": schema.fingerprint}):
        assert as_json(broker.decode(value, headers)) == expected
    assert headers_to_send(json.dumps(message["headers"])) == message["headers"]
    another = released("0.2.0") if schema.fingerprint == current().fingerprint else current()
    with pytest.raises(broker.FluxbrokerError, match="no answer"):
        broker.decode(value, {"fingerprint": another.fingerprint})


def test_each_release_is_recorded_in_all_of_its_formats():
    assert {name.rpartition("-")[0] for name in RECORDED} >= {
        *("0.1.0-fluxbroker", "0.1.0-elasticc"),
        *(f"{version}-{form}" for version in ("0.2.0", "0.3.0") for form in FORMATS),
    }


def test_a_later_releases_message_gives_the_known_fields_if_its_headers_say_whose_it_is(
    answer, caplog
):
    value, headers = sent(answer, "fluxbroker")
    record, schema = broker.decode(value), own_schema("classification")
    schema["fields"].append({"name": "later", "type": ["null", "string"]})
    later, named = body(schema, record | {"later": "x"}), headers | {"fingerprint": "ab" * 8}
    assert broker.decode(later, named) == record
    assert "Upgrade fluxbroker" in caplog.text
    text = json.dumps(json.loads(sent(answer, "json")[0]) | {"later": "x"})
    assert broker.decode(text.encode(), named) == record
    for refused in ((later, None), (later, named | {"schema": "v2"}), (value, named)):
        with pytest.raises(broker.FluxbrokerError):
            broker.decode(*refused)


@pytest.mark.parametrize("form", FORMATS)
def test_a_message_that_is_cut_short_or_too_long_is_refused(answer, form):
    value, headers = sent(answer, form)
    for damaged in (value + b"\0", *(value[:end] for end in range(len(value)))):
        with pytest.raises(broker.FluxbrokerError, match="damaged"):
            broker.decode(damaged, headers)


def test_what_is_no_answer_is_named():
    with pytest.raises(broker.FluxbrokerError, match=r"dead letter.*the message is empty"):
        broker.decode(b"", {"source": "a[0]@1", "cause": "the message is empty", "size": "0"})
    with pytest.raises(broker.FluxbrokerError, match="as bytes, not as NoneType"):
        broker.decode(None)
    for value in (b"", b"{}", b'{"a":' * 100_000, bytes(9)):
        with pytest.raises(broker.FluxbrokerError, match="no answer"):
            broker.decode(value)


@given(st.sampled_from(sorted(RECORDED)), st.integers(0, 2_000), st.binary(min_size=1, max_size=12))
def test_damage_gives_a_record_or_a_refusal_and_nothing_else(name, at, junk):
    value = bytes.fromhex(RECORDED[name]["value"])
    at %= len(value)
    try:
        record = broker.decode(value[:at] + junk + value[at + len(junk) :])
    except broker.FluxbrokerError:
        return
    assert tuple(record) in (current().fields, current(ELASTICC_SCHEMA).fields)
