"""Each extra, installed outside the checkout with the newest libraries that we allow, at its job.

`make extras` runs this, and `make test` does not: it installs several gigabytes.
"""

import shutil
import sys
import tomllib

import pandas as pd
import pytest

from tests.project.installing import assert_classify_works, run
from tests.project.samples import write_some_of_plasticc
from tests.support import ROOT

pytestmark = pytest.mark.timeout(3_600)

FOR_CONTRIBUTORS = {"dev", "docs"}  # `make lint test` installs and uses these

WRITE_A_CATALOGUE = """
from pathlib import Path
from broker.bench import release
parts = list(release.partitions(24, 20))
release.write_catalog(parts, Path("release"))
release.write_flat(parts, Path("tables"), Path("metadata.parquet"))
"""
READ_THE_ANSWERS = """
import lsdb
answers = lsdb.open_catalog("answers").compute(progress_bar=False)
answers[["object_id", "p_Ia"]].to_csv("answers.csv", index=False)
"""


def transfers_a_model(programs, folder):
    write_some_of_plasticc("train", 45, folder / "curves.csv", folder / "metadata.csv").to_csv(
        folder / "labels.csv"
    )
    command = programs / "fluxbroker"
    run(command, "transfer", "curves.csv", "labels.csv", "--output", "mine", "--scale", 0.1)
    run(command, "classify", "in.csv", "--model", "mine", "-o", "mine.csv")
    assert pd.read_csv("mine.csv")["status"].tolist() == ["classified"]


def classifies_with_gpflow(programs, folder):
    run(programs / "fluxbroker", "classify", "in.csv", "--engine", "gpflow", "-o", "theirs.csv")
    ours, theirs = (pd.read_csv(name)["p_Ia"][0] for name in ("out.csv", "theirs.csv"))
    assert theirs == pytest.approx(ours, abs=2e-3)


def benchmarks_george(programs, folder):
    said = run(programs / "fluxbroker", "bench", "gp", "--repeats", 1)
    assert "faster than george" in said
    run(programs / "python", "-c", "import light_curve")


def classifies_an_archive(programs, folder):
    command = programs / "fluxbroker", "classify"
    run(programs / "python", "-c", WRITE_A_CATALOGUE)
    run(*command, "release", "--workers", 1, "--output", "answers")
    run(*command, "tables", "--metadata", "metadata.parquet", "--output", "plain.csv")
    run(programs / "python", "-c", READ_THE_ANSWERS)
    found, expected = (
        pd.read_csv(name, index_col="object_id")["p_Ia"].dropna().to_dict()
        for name in ("answers.csv", "plain.csv")
    )
    assert expected and found == pytest.approx(expected, abs=1e-4)


def fits_distances(programs, folder):
    write_some_of_plasticc("train", 10, folder / "curves.csv", folder / "metadata.csv")
    line = "sample curves.csv --metadata metadata.csv --purity 0.8 --distances --output sample"
    run(programs / "fluxbroker", *line.split())
    assert pd.read_csv("sample/objects.csv")["mu"].between(35, 46).sum() >= 3


JOBS = {
    "salt": fits_distances,
    "train": transfers_a_model,
    "gpflow": classifies_with_gpflow,
    "peers": benchmarks_george,
    "lsdb": classifies_an_archive,
}


def test_every_extra_has_a_job():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"].keys() - FOR_CONTRIBUTORS == JOBS.keys()


@pytest.fixture
def programs(tmp_path_factory, extra, monkeypatch):
    """Of a new environment. An extra's two take one place in turn, so numba compiles only once."""
    folder = tmp_path_factory.getbasetemp() / f"with-{extra}"
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder.with_suffix(".numba")))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    yield folder / "bin"
    shutil.rmtree(folder)


@pytest.mark.parametrize("way", ["wheel-with-pip", "git-with-uv"])
@pytest.mark.parametrize("extra", [None, *JOBS])
def test_it_installs_and_does_its_job(
    extra, way, programs, source, wheel, classifier, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    name, python = f"fluxbroker[{extra}]" if extra else "fluxbroker", programs / "python"
    if way == "wheel-with-pip":
        install = "pip", "--python", python, "install", "--no-compile", f"{name} @ {wheel.as_uri()}"
    else:
        install = "uv", "pip", "install", "--python", python, f"{name} @ git+{source.as_uri()}"
    run(sys.executable, "-m", *install)
    assert str(programs.parent) in run(python, "-c", "import broker; print(broker.__file__)")
    assert_classify_works(programs, tmp_path, classifier)
    if extra:
        JOBS[extra](programs, tmp_path)
