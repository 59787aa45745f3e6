"""Training on the newest Python that we allow: with numpy 2, beside LSDB, and without GPflow."""

import os
import sys

import pandas as pd
import pytest

from broker.base import resources
from broker.base.errors import FluxbrokerError
from broker.classifier.card import Card
from broker.local import conda
from broker.training.forecasting import read_stages
from tests.project.installing import run
from tests.project.samples import write_some_of_plasticc
from tests.support import ROOT

NEWEST = "3.13"
WHAT_IT_HAS = """
import importlib.util, lsdb, numpy
print(numpy.__version__[0], importlib.util.find_spec("gpflow"))
"""


@pytest.fixture
def programs(tmp_path):
    try:
        python = conda.install(f"python-{NEWEST}", [f"python={NEWEST}"]) / "python"
    except FluxbrokerError as error:
        pytest.skip(f"needs Python {NEWEST}: {error}")
    uv, folder = (sys.executable, "-m", "uv"), tmp_path / "environment"
    run(*uv, "venv", "--python", python, folder)
    wanted = "-c", "constraints.txt", "-e", ".[train,lsdb]"
    run(*uv, "pip", "install", "--python", folder / "bin/python", *wanted, cwd=ROOT)
    return folder / "bin"


@pytest.mark.slow
@pytest.mark.timeout(1_800)
def test_every_model_is_trained_and_the_live_ones_go_on_from_those_that_ship(
    programs, small_data, small_cache, tmp_path
):
    options = {"cwd": tmp_path, "env": os.environ | {"FLUXBROKER_CACHE": str(small_cache)}}
    assert run(programs / "python", "-c", WHAT_IT_HAS, **options).split() == ["2", "None"]

    def fluxbroker(line, *paths):
        run(programs / "fluxbroker", *line.split(), *paths, **options)

    fluxbroker(
        "train --scale 0.0005 --workers 1 --output new --data",
        *(small_data, "--start", resources.MODELS),
    )
    for name in ("catalog", "paper", "lsst", "ztf"):
        card = Card.read(tmp_path / "new" / name)
        assert card.scores and "--data DATA --start MODELS" in card.stages[-1].command
    assert card.stages[-1].start.startswith("lsst/weights.npz")
    *_, latest = read_stages(tmp_path / "new/forecast")["TDE"]
    assert latest.start.startswith("forecast/TDE.npz")

    labels = write_some_of_plasticc("train", 10, tmp_path / "in.csv", tmp_path / "metadata.csv")
    labels.to_csv(tmp_path / "labels.csv")
    fluxbroker("transfer in.csv labels.csv --output mine --scale 0.02 --workers 1")
    fluxbroker("classify in.csv --model mine --output classes.csv")
    assert (pd.read_csv(tmp_path / "classes.csv")["status"] == "classified").mean() > 0.9
