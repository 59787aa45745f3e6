import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from broker.alerts.output_schemas import ELASTICC_SCHEMA, OWN_SCHEMA, current
from broker.alerts.writing import writer_of
from tests.support import body

PRIMITIVES = {
    "null": st.none(),
    "boolean": st.booleans(),
    "int": st.integers(-(2**31), 2**31 - 1),
    "long": st.integers(-(2**63), 2**63 - 1),
    "float": st.floats(width=32),
    "double": st.floats(),
    "string": st.text(max_size=3) | st.just("é" * 70),
}


def values_of(schema):
    if isinstance(schema, str):
        return PRIMITIVES[schema]
    if isinstance(schema, list):
        return st.one_of([values_of(branch) for branch in schema])
    match schema["type"]:
        case "record":
            fields = {field["name"]: values_of(field["type"]) for field in schema["fields"]}
            return st.fixed_dictionaries(fields)
        case "array":
            return st.lists(values_of(schema["items"]), max_size=3)
        case "map":
            return st.dictionaries(PRIMITIVES["string"], values_of(schema["values"]), max_size=3)
    return values_of(schema["type"])


@pytest.mark.parametrize("name", [OWN_SCHEMA, ELASTICC_SCHEMA])
@settings(max_examples=40, derandomize=True)
@given(drawing=st.data())
def test_any_records_have_the_bytes_that_fastavro_writes(name, drawing):
    schema = current(name).parsed
    records = drawing.draw(st.lists(values_of(schema), max_size=3))
    assert writer_of(schema)(records) == [body(schema, record) for record in records]


def test_a_whole_number_in_a_union_is_a_double_and_no_boolean():
    write = writer_of(["boolean", "double", "string"])
    assert write([1]) == write([1.0]) != write([True])
    with pytest.raises(ValueError, match="none of"):
        write([None])
