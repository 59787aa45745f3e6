"""That the benchmarks run and report. Their figures are not judged here."""

import json

from broker.bench.measure import Measure, table
from tests.support import fluxbroker


def measures(*arguments):
    output = fluxbroker("bench", *arguments, "--repeats", 1, "--json").stdout
    return {record["name"]: record for record in map(json.loads, output.splitlines())}


def test_the_stream_benchmark_reports_a_rate_and_the_memory():
    found = measures("stream", "--alerts", 2_000)
    assert found["Kafka → Postgres → Kafka, one worker"]["unit"] == "alerts/s"
    assert found["worker's peak memory"]["at_most"] == 400


def test_the_decoding_benchmark_reports_a_ratio():
    assert [record["unit"] for record in measures("decode").values()] == ["ms", "×"]


def test_a_target_is_judged_by_the_median():
    text = table(
        [Measure("a", [1, 3, 9], "×", at_least=4), Measure("b", [1, 3, 9], "s", at_most=4)]
    )
    first, second = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()[2:]
    )
    assert first == ["a", "3×", "1–9", "≥ 4×", "missed"]
    assert second == ["b", "3 s", "1–9", "≤ 4 s", "met"]
