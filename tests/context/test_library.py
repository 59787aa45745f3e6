"""Fetching the default catalogues, through a package index that is a folder."""

import os
import zipfile

import pandas as pd
import pytest

from broker.base.errors import FluxbrokerError
from broker.base.wheels import Wheel
from broker.tables.plain import photometry_frame
from tests.support import curve_of, fluxbroker


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Empty, with an empty cache."""
    (folder := tmp_path / "index").mkdir()
    monkeypatch.setenv("FLUXBROKER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))
    return folder


def classify(folder, metadata):
    photometry_frame("a", curve_of()).to_csv(folder / "in.csv", index=False)
    (folder / "meta.csv").write_text(metadata)
    result = fluxbroker("classify", "in.csv", "--metadata", "meta.csv", "-o", "out.csv", cwd=folder)
    assert pd.read_csv(folder / "out.csv")["status"].tolist() == ["classified"]
    return result.stderr


def test_without_a_network_a_command_goes_on_and_the_next_does_not_try_again(index, tmp_path):
    first, second = (classify(tmp_path, "object_id,ra,dec\na,10,20\n") for _ in range(2))
    assert first.count("without the default catalogues") == 1 and "Fetching" in first
    assert second.count("without the default catalogues") == 1 and "Fetching" not in second
    os.utime(tmp_path / "cache/default-catalogs.failed", (0, 0))
    assert "Fetching" in classify(tmp_path, "object_id,ra,dec\na,10,20\n")
    assert "could not download fleet-pipe" in fluxbroker("catalogs", "fetch", status=1).stderr


def test_nothing_is_fetched_without_a_position_or_with_the_defaults_off(
    index, tmp_path, monkeypatch
):
    assert "catalogues" not in classify(tmp_path, "object_id,redshift\na,0.1\n")
    monkeypatch.setenv("FLUXBROKER_DEFAULT_CATALOGS", "off")
    assert "catalogues" not in classify(tmp_path, "object_id,ra,dec\na,10,20\n")
    assert "turned off" in fluxbroker("catalogs").stdout


def test_a_cache_that_cannot_be_made_stops_nothing(index, tmp_path, monkeypatch):
    monkeypatch.setenv("FLUXBROKER_CACHE", str(tmp_path / "in.csv" / "cache"))
    assert "without the default catalogues" in classify(tmp_path, "object_id,ra,dec\na,10,20\n")


def test_a_wheel_with_another_hash_is_refused(index, tmp_path):
    with zipfile.ZipFile(index / "stars-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("stars/list.csv", "ra,dec\n")
        wheel.writestr(
            "stars-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: stars\nVersion: 1\n"
        )
        wheel.writestr("stars-1.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    with pytest.raises(FluxbrokerError, match="wrong SHA-256"):
        Wheel("stars==1", "0" * 64).extract(["stars/list.csv"], tmp_path)
    assert not (tmp_path / "list.csv").exists()
