"""fluxbroker: real-time supernova classification for survey alert streams."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from broker.base.errors import FluxbrokerError
from broker.base.release import VERSION

if TYPE_CHECKING:
    from broker.alerts.messages import decode
    from broker.archive.lazy import classify_catalog
    from broker.classifier.notebook import fit, history
    from broker.classifier.offline import classify
    from broker.observing.notebook import tonight
    from broker.plots.notebook import plot
    from broker.service.client import Client
    from broker.studies.explanation import explain
    from broker.studies.sample import sample
    from broker.tables.plain import read

__version__ = VERSION
__all__ = [
    "Client",
    "FluxbrokerError",
    "classify",
    "classify_catalog",
    "decode",
    "explain",
    "fit",
    "history",
    "plot",
    "read",
    "sample",
    "tonight",
]

_HOMES = {
    "Client": "broker.service.client",
    "classify": "broker.classifier.offline",
    "decode": "broker.alerts.messages",
    "classify_catalog": "broker.archive.lazy",
    "explain": "broker.studies.explanation",
    "fit": "broker.classifier.notebook",
    "history": "broker.classifier.notebook",
    "plot": "broker.plots.notebook",
    "read": "broker.tables.plain",
    "sample": "broker.studies.sample",
    "tonight": "broker.observing.notebook",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use: numba and pandas would slow every command's start.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    # So that a notebook completes the names that are not loaded yet.
    return [*__all__, "__version__"]
