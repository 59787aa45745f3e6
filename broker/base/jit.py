"""The one way in which functions are compiled, and kept between runs.

Compiled code holds a copy of every constant and function that it uses, but numba's cache watches
only the file that defines it. Here it also watches the files of the package which that one imports.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

import numba

_F = TypeVar("_F", bound=Callable[..., object])
_OPTIONS = {"cache": True, "error_model": "numpy", "fastmath": {"contract"}}
_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (broker[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def compiled(function: _F) -> _F:
    return _compile(function)


def nogil(function: _F) -> _F:
    """Compile a long call, and release the GIL during it. A short one would lose its turn."""
    return _compile(function, nogil=True)


def inlined(function: _F) -> _F:
    """For a helper that an inner loop hands arrays to: each call would count their references.

    It can neither make an array nor return one.
    """
    return _compile(function, forceinline=True, _nrt=False)


def _compile(function: _F, **options: bool) -> _F:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    if not numba.config.DISABLE_JIT:
        # numba has no public way to do this. It drops an index whose stamp differs.
        dispatcher._cache._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))
    return cast(_F, dispatcher)


@cache
def _stamp(file: Path) -> str:
    files = [file]
    for one in files:  # it grows, until no import is new
        files += [other for other in _imports(one) if other not in files]
    return hashlib.sha256(b"".join(one.read_bytes() for one in files)).hexdigest()


@cache
def _imports(file: Path) -> list[Path]:
    def candidates() -> Iterator[Path]:
        for module, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
            path = _ROOT.joinpath(*module.split("."))
            if path.is_dir():
                yield path / "__init__.py"
                yield from (path / f"{name}.py" for name in re.findall(r"\w+", names))
            else:
                yield path.with_suffix(".py")

    return [path for path in dict.fromkeys(candidates()) if path.is_file()]
