"""A damaged index costs its own matches, and nothing else."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from broker.base.cache import cache_folder, once
from broker.base.errors import FluxbrokerError
from broker.cli.main import app
from broker.context import defaults, library, own
from broker.context.catalog import FILES, ROWS_FILE, TEXT_FILE, Catalog, Role
from broker.context.index_files import Damaged
from broker.context.indexing import write_catalog
from broker.context.record import Context
from broker.context.sky import Sky
from tests.support import wait_for

pytestmark = pytest.mark.usefixtures("own_catalogs")

STARS = pd.DataFrame({"ra": 10.0, "dec": np.linspace(-80, 80, 2_001), "role": Role.STAR})
STARS["name"] = "V" + STARS.index.astype(str)
LAST_STAR = Context(10.0, 80.0)


def overwrite(path, make_bytes):
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(size // 2)
        file.write(make_bytes(size - size // 2))


DAMAGES = {
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "deleted": Path.unlink,
    "zeroed": lambda path: overwrite(path, bytes),
    "random": lambda path: overwrite(path, np.random.default_rng(0).bytes),
}
each_damage = pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)


def add(name="mine"):
    with own.adding(name) as folder:
        write_catalog(folder, name, "a test", [STARS])
    return next(folder for folder in own.folders() if own.name_of(folder) == name)


def run(*words):
    return CliRunner().invoke(app, ["catalogs", *words], catch_exceptions=False).output


@each_damage
@pytest.mark.parametrize("file", FILES)
def test_it_is_left_out_listed_and_removed(file, damage):
    damage(add("mine") / file)
    add("other")
    assert Sky.default().complete(LAST_STAR).known_as == "V2000 in other"
    assert "mine is damaged" in run("list")
    assert "Removed mine" in run("remove", "mine")
    assert "mine" not in run("list")


@each_damage
@pytest.mark.parametrize("file", FILES)
def test_damage_is_found_in_an_index_of_release_0_2_0_which_has_no_checksum(tmp_path, file, damage):
    (whole,) = Path(__file__).with_name("cache-0.2.0").glob("*/hosts@*")
    damage(shutil.copytree(whole, tmp_path / "copy") / file)
    with pytest.raises(Damaged):
        Catalog(tmp_path / "copy")


def test_one_changed_letter_is_found():
    text = (folder := add()) / TEXT_FILE
    text.write_text(text.read_text().replace("V2000", "W2000"))
    with pytest.raises(Damaged):
        Catalog(folder)


@pytest.mark.parametrize("damage", ["halved", "emptied", "zeroed", "random"])
@pytest.mark.parametrize("file", [ROWS_FILE, TEXT_FILE])
def test_damage_to_an_open_one_keeps_its_stored_matches(file, damage):
    folder, sky = add(), Sky.default()
    stored = sky.complete(LAST_STAR)
    assert stored.known_as == "V2000 in mine"
    DAMAGES[damage](folder / file)
    kept, new = sky.complete_all([LAST_STAR] * 2, [stored, Context()])
    assert kept == stored and new.known_kind is None


@pytest.fixture
def fetches(monkeypatch):
    """Lists the downloads, which give small stand-ins for the defaults, or else fail."""

    def fetch(download, folder, names):
        if state["offline"] or download.wheel == state["withdrawn"]:
            raise FluxbrokerError("could not download")
        state["wheels"].append(download.wheel)
        for name in names:
            write_catalog(folder / name, name, "a test", [STARS])

    state = {"wheels": [], "offline": False, "withdrawn": None}
    monkeypatch.delenv("FLUXBROKER_DEFAULT_CATALOGS")
    monkeypatch.setattr(defaults.Download, "write", fetch)
    return state


def damage_glade(tmp_path):
    (rows,) = tmp_path.glob(f"cache/*/1-GLADE/{ROWS_FILE}")
    os.truncate(rows, 100)


def test_a_damaged_default_is_fetched_again(fetches, tmp_path):
    Sky.default()
    damage_glade(tmp_path)
    assert "GLADE is damaged" in run("list")
    assert Sky.default().complete(LAST_STAR).known_as == "V2000 in GLADE+"
    assert len(Sky.default().catalogs) == 6 and fetches["wheels"][3:] == [defaults.FLEET]


@pytest.mark.parametrize("download", defaults.DOWNLOADS, ids=lambda one: one.wheel.requirement)
def test_a_missing_download_costs_only_its_own_catalogues(download, fetches, pipeline, caplog):
    fetches["withdrawn"], lost = download.wheel, ", ".join(download.catalogs)
    library._say_missing.cache_clear()
    others = [name for name in library.DEFAULT_NAMES if name not in download.catalogs]
    assert [catalog.name for catalog in pipeline.sky.catalogs] == others
    assert f"could not be fetched: {lost}." in caplog.text
    assert f"Not here yet: {lost}." in run("list")
    with pytest.raises(FluxbrokerError) as failure:
        library.fetch_default_catalogs()
    assert str(failure.value) == f"{lost}: could not download"

    fetches["withdrawn"] = None
    run("fetch")
    assert tuple(catalog.name for catalog in pipeline.sky.catalogs) == library.DEFAULT_NAMES
    assert fetches["wheels"][2:] == [download.wheel]


def test_without_a_network_the_other_defaults_stay(fetches, tmp_path):
    Sky.default()
    damage_glade(tmp_path)
    fetches["offline"] = True
    names = [catalog.name for catalog in Sky.default().catalogs]
    assert names == ["GLADE+", "Mangrove", "VSX", "4LAC", "3HSP"]


@pytest.mark.parametrize("folder", ["default-catalogs", "default-catalogs-2"])
def test_earlier_defaults_serve_until_the_new_ones_can_be_fetched(
    fetches, pipeline, tmp_path, folder
):
    def fill(earlier):
        for number, name in enumerate(["GLADE", "Mangrove", "VSX", "4LAC", "3HSP"]):
            write_catalog(earlier / f"{number}-{name}", name, "a test", [STARS])

    once(cache_folder() / folder, "the earlier defaults", fill)
    fetches["offline"] = True
    assert len(pipeline.sky.catalogs) == 5 and not pipeline.sky.lacking

    fetches["offline"] = False
    run("fetch")
    assert len(pipeline.sky.catalogs) == 6 and not pipeline.sky.lacking

    # Another machine of the same site has yet to fetch them.
    (tmp_path / "cache/default-catalogs-3").rename(tmp_path / "elsewhere")
    assert [one.name for one in pipeline.sky.lacking] == ["GLADE+"]


def test_a_running_worker_fetches_a_damaged_default_again(fetches, pipeline, tmp_path):
    assert len(pipeline.sky.catalogs) == 6
    damage_glade(tmp_path)
    assert [one.name for one in pipeline.sky.lacking] == ["GLADE"]
    wait_for(lambda: len(pipeline.sky.catalogs) == 6)
    assert fetches["wheels"][3:] == [defaults.FLEET] and not pipeline.sky.lacking
