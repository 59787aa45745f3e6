"""Packets on disk: files, folders and tarballs."""

import bz2
import gzip
import io
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any

from broker.alerts.limits import MAX_ARCHIVE_MEMBERS, MAX_MESSAGE_BYTES
from broker.base.errors import FluxbrokerError

PACKET_SUFFIXES = (".avro", ".avro.gz")
_ARCHIVES: dict[str, Callable[..., Any]] = {
    ".tar": open,
    ".tar.gz": gzip.open,
    ".tgz": gzip.open,
    ".tar.bz2": bz2.open,
    ".tar.xz": lzma.open,
}
_SIZE_LIMIT = f"is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"


def read_packets(paths: Iterable[Path]) -> Iterator[tuple[str, bytes]]:
    """The name and bytes of each file given, and of the .avro files in folders and tarballs."""
    paths = list(paths)
    if missing := [path for path in paths if not path.exists()]:
        raise FluxbrokerError(f"cannot read {missing[0]}: No such file or directory")
    for path in paths:
        found = 0
        for file in _under(path) if path.is_dir() else [path]:
            try:
                for packet in _read(file):
                    found += 1
                    yield packet
            except (OSError, EOFError, tarfile.TarError, zlib.error, lzma.LZMAError) as error:
                cause = getattr(error, "strerror", None) or error
                raise FluxbrokerError(f"cannot read {file}: {cause}") from None
            except RecursionError:
                raise FluxbrokerError(f"cannot read {file}: its headers nest too deeply") from None
        if not found:
            raise FluxbrokerError(f"{path} holds no .avro file")


def _wanted(name: str, suffixes: tuple[str, ...]) -> bool:
    return name.lower().endswith(suffixes) and not name.startswith("._")  # macOS's side files


def _under(folder: Path) -> list[Path]:
    suffixes = (*PACKET_SUFFIXES, *_ARCHIVES)
    return sorted(p for p in folder.rglob("*") if _wanted(p.name, suffixes) and p.is_file())


def _read(path: Path) -> Iterator[tuple[str, bytes]]:
    opener = next(
        (o for suffix, o in _ARCHIVES.items() if path.name.lower().endswith(suffix)), None
    )
    if opener is None:
        with path.open("rb") as file:
            yield str(path), file.read(MAX_MESSAGE_BYTES + 1)  # the decoder refuses the excess
        return
    with opener(path, "rb") as file, tarfile.TarFile(fileobj=_Capped(file)) as archive:
        count = 0
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would remember them all
            if (count := count + 1) > MAX_ARCHIVE_MEMBERS:
                raise tarfile.TarError(f"more than the limit of {MAX_ARCHIVE_MEMBERS:,} members")
            if member.size > MAX_MESSAGE_BYTES:
                raise tarfile.TarError(f"its member {member.name[:100]!r} {_SIZE_LIMIT}")
            is_packet = member.isfile() and _wanted(
                PurePosixPath(member.name).name, PACKET_SUFFIXES
            )
            if is_packet and (content := archive.extractfile(member)):
                yield f"{path}:{member.name[:200]}", content.read()


class _Capped(io.RawIOBase):
    """tarfile reads an extended header whole, whatever size it claims."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        if not 0 <= size <= MAX_MESSAGE_BYTES:
            raise tarfile.TarError(f"a header {_SIZE_LIMIT}")
        return self._file.read(size)

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()
