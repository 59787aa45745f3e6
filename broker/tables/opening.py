"""Open a user's file, whether or not it is compressed."""

import bz2
import csv
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from zipfile import BadZipFile, ZipFile

from broker.base.errors import FluxbrokerError

PEEK_BYTES = 2**16
MAX_WHOLE_BYTES = 64 * 2**20  # of a file that cannot be read in parts, once decompressed

_ZIP_MAGIC = b"PK\x03\x04"
_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
}

Stream = io.BufferedReader
T = TypeVar("T")


class NotLightCurves(FluxbrokerError):
    """The file is something else altogether, as some in a folder will be."""


@dataclass(frozen=True)
class File:
    path: Path
    raw: Stream
    on_progress: Callable[[float], None] | None

    def streams(self) -> Iterator[tuple[Path, Stream]]:
        """The content. A zip archive is like a folder."""
        start = self.raw.peek()
        if start.startswith(_ZIP_MAGIC) or self.path.suffix.lower() == ".zip":
            archive = ZipFile(self.raw)
            names = [n for n in archive.namelist() if Path(n).name[0] != "." and n[-1] != "/"]
            for name in names:
                path = self.path / name if len(names) > 1 else self.path
                yield path, _buffered(archive.open(name))
            return
        opener = next((_OPENERS[magic] for magic in _OPENERS if start.startswith(magic)), None)
        yield self.path, _buffered(opener(self.raw)) if opener else self.raw

    def only_stream(self) -> Stream:
        for path, stream in self.streams():
            if path == self.path:
                return stream
        raise BadZipFile("it must hold one file")

    def reading(self, blocks: Iterator[T]) -> Iterator[T]:
        """The same blocks, with the progress reported."""
        with _refusing(self.path):
            for block in blocks:
                yield block
                if self.on_progress and self.raw.seekable():
                    self.on_progress(self.raw.tell() / self.path.stat().st_size)


def _buffered(stream: Any) -> Stream:
    return io.BufferedReader(stream, PEEK_BYTES)


@contextmanager
def opened(path: Path, on_progress: Callable[[float], None] | None = None) -> Iterator[File]:
    with _refusing(path), _buffered(io.FileIO(path)) as raw:
        yield File(path, raw, on_progress)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise NotLightCurves(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile, csv.Error) as error:
        cause = getattr(error, "strerror", None) or error
        raise FluxbrokerError(f"cannot read {path}: {cause}") from None


def whole(stream: Stream, path: Path) -> bytes:
    data = stream.read(MAX_WHOLE_BYTES + 1)
    if len(data) > MAX_WHOLE_BYTES:
        raise FluxbrokerError(
            f"{path} is over the limit of {MAX_WHOLE_BYTES // 2**20} MiB for its format: "
            "split it, or save it as CSV, Parquet or FITS, which have none"
        )
    return data


def whole_text(stream: Stream, path: Path) -> str:
    return whole(stream, path).decode("utf-8-sig")
