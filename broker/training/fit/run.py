"""A folder that keeps each finished step of a long job, so that a rerun resumes."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

from broker.base.arrays import Array
from broker.training.data.samples import Batch

Arrays = list[Array]


def save_arrays(path: Path, arrays: Sequence[Array]) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez(file, *arrays)
    partial.replace(path)


def load_arrays(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as saved:
        return [saved[f"arr_{i}"] for i in range(len(saved))]


class Run:
    def __init__(self, folder: Path, seed: int = 0, workers: int = 1, scale: float = 1.0) -> None:
        """`scale` multiplies the numbers of examples and steps. Runs that differ share nothing."""
        self.folder = folder / f"seed{seed}-scale{scale:g}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.seed, self.workers, self.scale = seed, workers, scale
        self._started = time.monotonic()

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.scale))

    def say(self, text: str) -> None:
        minutes = (time.monotonic() - self._started) / 60
        Console(stderr=True).print(f"{minutes:5.1f} min  {text}", markup=False, soft_wrap=True)

    def arrays(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        path = self.folder / f"{name}.npz"
        if path.exists():
            return load_arrays(path)
        self.say(name)
        save_arrays(path, arrays := make())
        return arrays

    def batch(self, name: str, make: Callable[[], Batch]) -> Batch:
        return Batch(*self.arrays(name, lambda: list(vars(make()).values())))

    def result(self, name: str, make: Callable[[], Any]) -> Any:
        """For anything that JSON can hold."""
        return json.loads(self.arrays(name, lambda: [np.array(json.dumps(make()))])[0].item())
