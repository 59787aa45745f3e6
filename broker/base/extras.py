"""The optional extras. Call one of these before importing what it installs."""

import os
from importlib.util import find_spec

from broker.base.errors import FluxbrokerError


def _require(extra: str, modules: tuple[str, ...], purpose: str, caveat: str = "") -> None:
    if not all(map(find_spec, modules)):
        raise FluxbrokerError(
            f"{purpose} needs the `{extra}` extra: in a checkout, run pip install '.[{extra}]'"
            + caveat
        )


def _quieten_tensorflow() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def require_training(purpose: str) -> None:
    _require("train", ("tensorflow", "keras", "joblib", "sklearn"), purpose)
    _quieten_tensorflow()


def require_gpflow(purpose: str) -> None:
    caveat = ". It needs numpy 1, and so Python 3.11 or 3.12"
    _require("gpflow", ("tensorflow", "gpflow"), purpose, caveat)
    _quieten_tensorflow()


def require_salt(purpose: str) -> None:
    _require("salt", ("sncosmo", "iminuit"), purpose)


def require_lsdb(purpose: str) -> None:
    caveat = ". It needs numpy 2, so it cannot share an environment with the `gpflow` extra"
    _require("lsdb", ("lsdb", "hats", "distributed"), purpose, caveat)
