"""A folder that keeps each finished step of a long job, so that a rerun resumes."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from rich.console import Console

from broker.base.arrays import Array
from broker.training.augment.chunks import Drawer, chunk_sizes, drawn_chunks
from broker.training.data.samples import Batch
from broker.training.data.shards import Columns, Shards, load_columns, save_columns
from broker.training.fit.fingerprint import DRAWING, fingerprint

Arrays = list[Array]


def save_arrays(path: Path, arrays: Sequence[Array]) -> None:
    save_columns(path, {f"arr_{i}": array for i, array in enumerate(arrays)})


def load_arrays(path: Path) -> Arrays:
    saved = load_columns(path)
    return [saved[f"arr_{i}"] for i in range(len(saved))]


@dataclass(frozen=True)
class Step:
    """Each method makes the result, unless that has been done from the same inputs."""

    folder: Path
    announce: Callable[[], None]

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.npz"

    def arrays(self, make: Callable[[], Arrays]) -> Arrays:
        if not (path := self.folder / "result.npz").exists():
            self.announce()
            save_arrays(path, make())
            self.checkpoint.unlink(missing_ok=True)
        # Always as read back: a later step's key covers an array's layout, which saving can change.
        return load_arrays(path)

    def batch(self, make: Callable[[], Batch]) -> Batch:
        return Batch(*self.arrays(lambda: list(vars(make()).values())))

    def result(self, make: Callable[[], Any]) -> Any:
        """For anything that JSON can hold."""
        return json.loads(self.arrays(lambda: [np.array(json.dumps(make()))])[0].item())

    def shards(self, count: int, make: Callable[[list[int]], Iterable[Columns]]) -> Shards:
        """`make` is given the numbers of those that are missing. Each is saved as it comes."""
        paths = [self.folder / f"shard-{number:05}.npz" for number in range(count)]
        if missing := [number for number, path in enumerate(paths) if not path.exists()]:
            self.announce()
            for number, columns in zip(missing, make(missing), strict=True):
                save_columns(paths[number], columns)
        return Shards(paths)


class Run:
    def __init__(
        self,
        folder: Path,
        seed: int = 0,
        workers: int = 1,
        scale: float = 1.0,
        command: str = "",
    ) -> None:
        """`scale` multiplies the numbers of examples and steps. `command` is for the cards."""
        self.folder, self.command = folder, command
        self.seed, self.workers, self.scale = seed, workers, scale
        self._started = time.monotonic()

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.scale))

    def say(self, text: str) -> None:
        minutes = (time.monotonic() - self._started) / 60
        Console(stderr=True).print(f"{minutes:5.1f} min  {text}", markup=False, soft_wrap=True)

    def step(self, name: str, *inputs: object, code: tuple[str, ...] = DRAWING) -> Step:
        """`inputs` is all the data and settings that the step reads, and `code` what it runs.

        A result of other inputs or other code is kept beside this one.
        """
        key = joblib.hash((fingerprint(code), self.seed, self.scale, inputs))
        folder = self.folder / name / key
        folder.mkdir(parents=True, exist_ok=True)
        return Step(folder, lambda: self.say(name))

    def examples(
        self, name: str, drawer: Callable[[], Drawer], count: int, seed: int, *inputs: object
    ) -> Shards:
        """Draw that many into shards. `drawer` is called only if some are missing."""
        return self.step(name, count, seed, *inputs).shards(
            len(chunk_sizes(count)),
            lambda numbers: drawn_chunks(drawer(), count, seed, self.workers, numbers),
        )
