"""fluxbroker: real-time supernova classification for survey alert streams."""

from typing import TYPE_CHECKING, Any

from broker.errors import FluxbrokerError

if TYPE_CHECKING:
    from broker.classifier.offline import classify

__all__ = ["FluxbrokerError", "classify"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: numba and pandas would slow every command's start.
    if name == "classify":
        from broker.classifier.offline import classify

        return classify
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
