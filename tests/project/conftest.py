import shutil

import pytest

from broker.training.data.download import FILES
from tests.project.installing import PIP, run
from tests.project.samples import write_some_of_plasticc
from tests.support import ROOT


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
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, source)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def small_cache(tmp_path_factory):
    """A cache folder with a few hundred of PLAsTiCC's objects in place of the download."""
    folder = tmp_path_factory.mktemp("cache") / "plasticc"
    folder.mkdir()
    for name, files in FILES.items():
        write_some_of_plasticc(name, 45, *(folder / file for file in files))
    (folder / ".complete").touch()
    return folder.parent
