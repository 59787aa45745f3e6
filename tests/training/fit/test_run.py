import numpy as np

from broker.training.data.samples import Labelled
from broker.training.fit import run as runs
from tests.support import curve_of


def test_a_step_is_made_again_just_when_its_data_or_the_code_has_changed(tmp_path, monkeypatch):
    made = []

    def step(seed):
        def make():
            made.append(seed)
            return [np.array(seed)]

        objects = [Labelled("1", "Ia", curve_of(seed=seed))]
        return runs.Run(tmp_path).step("examples", objects).arrays(make)[0]

    assert [step(1), step(1), step(2)] == [1, 1, 2]
    assert made == [1, 2]
    monkeypatch.setattr(runs, "_code", lambda: "edited")
    step(2)
    assert made == [1, 2, 2]
    assert len(list(tmp_path.rglob("*.npz"))) == 1
