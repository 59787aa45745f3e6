import tracemalloc
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from broker.training.augment.chunks import CHUNK
from broker.training.data.samples import Labelled
from broker.training.data.shards import joined
from broker.training.fit import feeding
from broker.training.fit import run as runs
from broker.training.fit.fingerprint import DRAWING, FITTING, fingerprint
from tests.support import curve_of


def test_a_step_is_made_again_just_when_its_data_or_code_is_new(tmp_path, monkeypatch):
    made = []

    def step(seed):
        def make():
            made.append(seed)
            return [np.array(seed)]

        objects = [Labelled("1", "Ia", curve_of(seed=seed))]
        return runs.Run(tmp_path).step("examples", objects).arrays(make)[0]

    assert [step(1), step(1), step(2), step(1)] == [1, 1, 2, 1]
    assert made == [1, 2]
    with monkeypatch.context() as patch:
        patch.setattr(runs, "fingerprint", lambda _: "edited")
        step(2)
    step(2)
    assert made == [1, 2, 2]


def test_a_step_is_found_again_whether_its_input_was_just_made_or_read_back(tmp_path):
    def later_step():
        run = runs.Run(tmp_path)
        made = run.step("first").arrays(lambda: [np.array([np.empty(0)] * 5), np.eye(4)[::2]])
        return run.step("second", made).folder

    assert later_step() == later_step()


@pytest.mark.parametrize(
    ("file", "text", "changed"),
    [
        ("gp/a.py", '"""New."""\n\n# A remark.\ndef f( ):\n    """Also."""\n    return (1)\n', []),
        ("gp/a.py", "def f():\n    return 2\n", [DRAWING]),
        ("training/kinds.py", "def f():\n    return 2\n", [DRAWING]),
        ("training/fit/a.py", "def f():\n    return 2\n", [FITTING]),
    ],
)
def test_only_a_change_to_the_code_that_a_step_runs_counts(tmp_path, file, text, changed):
    for package, source in (("before", "def f():\n    return 1\n"), ("after", text)):
        (path := tmp_path / package / file).parent.mkdir(parents=True)
        path.write_text(source)
    assert changed == [
        code
        for code in (DRAWING, FITTING)
        if fingerprint(code, tmp_path / "before") != fingerprint(code, tmp_path / "after")
    ]


class Noise:
    def __init__(self, fails_after=None):
        self.n_drawn, self._fails_after = 0, fails_after

    def chunk(self, size, rng):
        if self.n_drawn == self._fails_after:
            raise KeyboardInterrupt
        self.n_drawn += 1
        return {"values": rng.random((size, 25))}


def test_interrupted_drawing_goes_on_from_the_last_shard_to_the_same_examples(tmp_path):
    def drawn(folder, drawer):
        shards = runs.Run(tmp_path / folder).examples("noise", lambda: drawer, 3 * CHUNK + 5, 0)
        return joined(list(shards))["values"]

    with pytest.raises(KeyboardInterrupt):
        drawn("stopped", Noise(fails_after=3))
    resumed = drawn("stopped", rest := Noise())
    assert rest.n_drawn == 1 and len(np.unique(resumed[:, 0])) == 3 * CHUNK + 5
    assert np.array_equal(resumed, drawn("whole", Noise()))


def test_an_epoch_has_each_example_once_and_memory_does_not_grow_with_their_number(tmp_path):
    def peak_bytes(n_shards):
        tracemalloc.start()
        shards = runs.Run(tmp_path).examples("noise", Noise, n_shards * CHUNK, 0)
        batches = feeding.shuffled(shards, CHUNK // 4, np.random.default_rng(0))
        total = sum(batch["values"].sum() for batch in islice(batches, 4 * n_shards))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert total == pytest.approx(sum(shard["values"].sum() for shard in shards), rel=1e-12)
        return peak

    fingerprint(DRAWING)  # it is kept, and would count in the first peak
    assert peak_bytes(96) < 1.2 * peak_bytes(16)


def test_a_batch_mixes_shards_and_is_full_however_few_the_examples():
    shards = [{"labels": np.full(3, number)} for number in range(4)]
    batch = next(feeding.shuffled(shards, 24, np.random.default_rng(0)))
    assert Counter(batch["labels"].tolist()) == dict.fromkeys(range(4), 6)
