"""Errors that the user can put right."""

from collections.abc import Sequence
from typing import Any, Protocol


class FluxbrokerError(Exception):
    """Its message names the cause and is safe to print: it never holds a secret."""


class Outage(FluxbrokerError):
    """A service is away, or refuses for now. A running worker waits, and tries the same again."""


class _Invalid(Protocol):
    def errors(self) -> Sequence[Any]: ...


def explain(error: _Invalid, *, skip_levels: int = 0) -> str:
    """Names the first field that pydantic refused, and never its value, which could be a secret."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"][skip_levels:]))
    problem = "is not a known name" if first["type"] == "extra_forbidden" else first["msg"]
    problem = problem.removeprefix("Value error, ")
    return f"{where}: {problem}" if where else problem
