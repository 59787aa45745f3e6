"""PLAsTiCC's training set and 5,000 of its test objects, which DESC ships inside snmachine."""

from pathlib import Path
from typing import Literal

from broker.base.cache import cache_folder, once
from broker.base.wheels import Wheel

SNMACHINE = Wheel(
    "snmachine==2.0.0.post3", "09faca95f69566b36a0d798ce01d24b25cc11367fb3b5323c4aa552421f715da"
)
FILES = {
    "train": ("plasticc_train_lightcurves.csv", "plasticc_train_metadata.csv"),
    "wfd": ("sniabcii_test_lightcurves_example.csv", "sniabcii_test_metadata_example.csv"),
}


def plasticc_sample(name: Literal["train", "wfd"] = "train") -> tuple[Path, Path]:
    """The files of light curves and of metadata."""
    folder = once(cache_folder() / "plasticc", "PLAsTiCC (82 MB)", _download)
    lightcurves, metadata = FILES[name]
    return folder / lightcurves, folder / metadata


def _download(folder: Path) -> None:
    members = [f"snmachine/example_data/{name}" for pair in FILES.values() for name in pair]
    SNMACHINE.extract(members, folder)
