"""A folder that keeps each finished step of a long job, so that a rerun resumes."""

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from rich.console import Console

import broker
from broker.base.arrays import Array
from broker.training.data.samples import Batch

Arrays = list[Array]

_LAYERS = ("photometry", "context", "tables", "gp", "classifier", "training")


def save_arrays(path: Path, arrays: Sequence[Array]) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez(file, *arrays)
    partial.replace(path)


def load_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as saved:
        return [saved[f"arr_{i}"] for i in range(len(saved))]


@cache
def _code() -> str:
    """A fingerprint of all the source that can bear on a step's result."""
    package = Path(broker.__file__).parent
    files = sorted(file for layer in _LAYERS for file in (package / layer).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@dataclass(frozen=True)
class Step:
    """Each method makes the result, unless that has been done from the same inputs."""

    path: Path
    announce: Callable[[], None]

    @property
    def checkpoint(self) -> Path:
        return self.path.with_suffix(".checkpoint")

    def arrays(self, make: Callable[[], Arrays]) -> Arrays:
        if self.path.exists():
            return load_arrays(self.path)
        self.announce()
        save_arrays(self.path, arrays := make())
        return arrays

    def batch(self, make: Callable[[], Batch]) -> Batch:
        return Batch(*self.arrays(lambda: list(vars(make()).values())))

    def result(self, make: Callable[[], Any]) -> Any:
        """For anything that JSON can hold."""
        return json.loads(self.arrays(lambda: [np.array(json.dumps(make()))])[0].item())


class Run:
    def __init__(self, folder: Path, seed: int = 0, workers: int = 1, scale: float = 1.0) -> None:
        """`scale` multiplies the numbers of examples and steps. Runs that differ share nothing."""
        self.folder = folder / f"seed{seed}-scale{scale:g}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.seed, self.workers, self.scale = seed, workers, scale
        self._started, self._code = time.monotonic(), _code()

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.scale))

    def say(self, text: str) -> None:
        minutes = (time.monotonic() - self._started) / 60
        Console(stderr=True).print(f"{minutes:5.1f} min  {text}", markup=False, soft_wrap=True)

    def step(self, name: str, *inputs: object) -> Step:
        """`inputs` is all the data that the step reads. A result of other inputs is deleted."""
        key = joblib.hash((self._code, inputs))
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        for file in folder.iterdir():
            if file.stem != key:
                file.unlink()
        return Step(folder / f"{key}.npz", lambda: self.say(name))
