"""Outside the checkout, without the extras, and with the newest libraries that we allow."""

import os
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from broker.local.services import scratch_folder
from broker.tables.plain import photometry_frame
from tests.support import ROOT, curve_of


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of just the files that the container image is given."""
    folder = tmp_path_factory.mktemp("source")
    for line in (ROOT / ".dockerignore").read_text().split():
        if line.startswith("!"):
            copy = shutil.copytree if (ROOT / line[1:]).is_dir() else shutil.copy
            copy(ROOT / line[1:], folder / line[1:])
    for cache in list(folder.rglob("__pycache__")):
        shutil.rmtree(cache)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    for words in ("init -q", "add .", "commit -qm source"):
        run(*git, *words.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin"


def assert_classify_works(programs, folder, classifier):
    photometry_frame("a", curve_of()).to_csv(folder / "in.csv", index=False)
    run(programs / "fluxbroker", "classify", "in.csv", "--output", "out.csv", cwd=folder)
    expected = classifier.classify(curve_of()).probabilities["Ia"]
    assert pd.read_csv(folder / "out.csv")["p_Ia"][0] == pytest.approx(expected, abs=1e-4)


def test_from_a_wheel_the_demo_runs_and_its_results_can_be_queried(source, programs, classifier):
    with scratch_folder() as folder:
        run(programs / "pip", "wheel", "--no-deps", "--wheel-dir", folder, source)
        (wheel,) = folder.glob("*.whl")
        tops = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
        assert {name for name in tops if not name.endswith(".dist-info")} == {"broker"}
        run(programs / "pip", "install", wheel)
        assert_classify_works(programs, folder, classifier)

        # The demo must keep to its own services, whatever a user has set for real ones.
        real = {
            "FLUXBROKER_DATABASE_URL": "postgresql://127.0.0.1:1/real",
            "FLUXBROKER_OUTPUT_KAFKA": "127.0.0.1:1",
        }
        options = {
            "cwd": folder,
            "env": os.environ | real | {"FLUXBROKER_HOME": str(folder / "home")},
        }
        said = run(programs / "fluxbroker", "demo", "--objects", 30, **options)
        assert "Accuracy" in said and (folder / "fluxbroker-demo.png").exists()
        assert not list(folder.rglob("postmaster.pid"))
        hints = [line.split()[1:] for line in said.splitlines() if "--demo" in line]
        assert [words[0] for words in hints] == ["query", "show", "tail", "serve"]
        for words in hints[:3]:
            assert len(run(programs / "fluxbroker", *words, **options).splitlines()) > 1


def test_from_a_git_url_classify_works(source, programs, tmp_path, classifier):
    run(programs / "pip", "uninstall", "--yes", "fluxbroker")
    run(programs / "pip", "install", f"git+file://{source}")
    assert_classify_works(programs, tmp_path, classifier)


def test_the_oldest_fastavro_that_we_allow_reads_the_schemas(tmp_path):
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        tmp_path,
        "fastavro==1.10.0",
    )
    assert '"fastavro>=1.10"' in (ROOT / "pyproject.toml").read_text()
    tests = ("tests/alerts/test_formats.py", "-k", "named_types or containers or replay")
    run(
        sys.executable,
        "-m",
        "pytest",
        *tests,
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
