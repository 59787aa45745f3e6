"""That the benchmarks measure what they say. How fast anything is, is not judged here."""

import json
import sys

import numpy as np
import pytest

from broker.alerts.decode import Decoder
from broker.alerts.schemas import Schemas
from broker.bench import catalogs, decoding, night
from broker.bench.measure import Measure, table
from tests.support import fluxbroker


def medians(*arguments):
    output = fluxbroker("bench", *arguments, "--repeats", 1, "--json").stdout
    return {record["name"]: record["median"] for record in map(json.loads, output.splitlines())}


@pytest.mark.slow
def test_the_stream_benchmarks_stages_add_up_to_its_rate():
    found = medians("stream", "--alerts", 4_000)
    for name, title in (("night", "a Rubin-like night"), ("replay", "the PLAsTiCC replay")):
        stages_ms = [ms for n, ms in found.items() if n.startswith(f"time per alert of the {name}")]
        assert len(stages_ms) == 6 and min(stages_ms) > 0
        # Both come from one pass, so this holds at any speed.
        assert 0.8 < sum(stages_ms) * found[f"{title}, one worker"] / 1e3 <= 1

    # An answer's row alone is over 0.2 kB, and the libraries alone are over 100 MB.
    assert 0.2 < found["database growth per alert at 300 sources"] < 12
    assert 0.2 < found["write-ahead log per alert at 300 sources"] < 12
    if sys.platform == "linux":
        assert 100 < found["… the worker's peak memory"] < 1_000


@pytest.mark.slow
def test_the_pages_benchmark_serves_each_of_its_users():
    found = medians("pages")
    assert len(found) == 4 and min(found.values()) > 0


@pytest.mark.slow
def test_the_sky_map_benchmark_finds_as_many_objects_as_its_area_should_hold():
    name = next(name for name in medians("skymaps", "--objects", 20_000) if "10,000 deg" in name)
    n_found = int(name.partition("best of ")[2].split()[0])
    assert n_found == pytest.approx(20_000 * 10_000 / 41_253 * 14 / 365, rel=0.25)


@pytest.mark.parametrize("is_real", [False, True])
def test_the_nights_packets_hold_their_objects_whole_history(is_real, tmp_path, request):
    camera = night.Camera(request.getfixturevalue("data") / "alerts/schemas" if is_real else None)
    camera.write_schema(tmp_path)
    decoder = Decoder(Schemas(tmp_path))
    for thing in night.things_of_a_night(240):
        *_, packet = camera.packets(thing, len(thing.curve) - 1)
        (alert,) = decoder.decode(packet.data)
        assert (alert.survey, alert.object_id) == ("rubin", str(2**57 + thing.number))
        assert (alert.curve, alert.context.position) == (thing.curve, (thing.ra, thing.dec))
        assert len(packet.data) > 86_400 + 350 * len(thing.curve)


def test_the_decoding_benchmark_divides_fastavros_time_by_ours(monkeypatch):
    def pretend_to_time(work):
        decoded = work()
        if isinstance(decoded, dict):
            assert len(decoded["prvDiaSources"]) == decoding.PREVIOUS_SOURCES
            return 0.006
        assert len(decoded.curve) == decoding.PREVIOUS_SOURCES + 1
        return 0.002

    monkeypatch.setattr(decoding, "seconds_per_call", pretend_to_time)
    ours_ms, speed_up = decoding.run(repeats=2, schemas=None)
    assert (ours_ms.values, speed_up.values) == ([2, 2], [3, 3])
    assert speed_up.met is False


def test_the_catalogue_benchmarks_dearest_alerts_all_have_a_host(monkeypatch):
    matched = []
    monkeypatch.setattr(catalogs, "N_BATCHES", 2)
    monkeypatch.setattr(
        catalogs, "seconds_per_call", lambda work: matched.append(work.args) or 0.02
    )
    *_, dearest = catalogs.run(repeats=1, n_rows=1_000)
    assert dearest.values == [pytest.approx(0.02)]
    sky, batches = matched[-1]
    assert {context.redshift_source for context in sky.complete_all(batches[0])} == {"large"}


def test_a_target_is_judged_by_the_median():
    text = table(
        [Measure("a", [1, 3, 9], "×", at_least=4), Measure("b", [1, 3, 9], "s", at_most=4)]
    )
    first, second = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()[2:]
    )
    assert first == ["a", "3×", "1–9", "≥ 4×", "missed"]
    assert second == ["b", "3 s", "1–9", "≤ 4 s", "met"]
    assert "≥" not in table([Measure("a", [1], "×", at_least=4)], with_targets=False)


def test_a_verdict_on_numpys_numbers_can_be_written_as_json():
    measure = Measure("a", [np.float64(1.5)], "kB", at_most=2)
    assert json.dumps([measure.median, measure.met]) == "[1.5, true]"
