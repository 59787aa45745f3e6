"""Choose a GP engine by name."""

from broker.base.errors import FluxbrokerError
from broker.base.extras import require_gpflow
from broker.base.logs import without_stderr
from broker.gp.compiled import CompiledFit
from broker.gp.process import Engine


def load_engine(name: str) -> Engine:
    if name == "compiled":
        return CompiledFit
    if name == "gpflow":
        require_gpflow("the GPflow engine")
        with without_stderr():  # TensorFlow looks for a GPU, aloud
            from broker.gp.reference import GPflowFit

        return GPflowFit
    raise FluxbrokerError(f"unknown engine {name!r}: use compiled or gpflow")
