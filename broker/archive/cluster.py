"""The Dask cluster for a run: the user's, or else one of this machine's own."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, LocalCluster

from broker.base.errors import FluxbrokerError
from broker.base.signals import holding_ctrl_c

log = logging.getLogger(__name__)
logging.getLogger("distributed").setLevel(logging.WARNING)  # or it tells of every connection

_LOOPBACK = "127.0.0.1"
_LOCAL_SETTINGS = {
    # Dask opens HTTP ports even without a dashboard. With no routes, they tell nobody anything.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,  # only a dashboard shows it
}


@contextmanager
def local_client(workers: int) -> Iterator[Client]:
    """A process for each worker, since threads would wait for each other.

    A scheduler runs whatever code it is sent. So this one listens only on loopback, and keeps the
    machine's other users out with a certificate that is made for the run.
    """
    with dask.config.set(_LOCAL_SETTINGS), ExitStack() as stack:
        with holding_ctrl_c():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host=_LOOPBACK,
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
                silence_logs=logging.CRITICAL,  # the run itself tells of each failed partition
            )
            stack.enter_context(cluster)
        yield stack.enter_context(Client(cluster, set_as_default=False))


@contextmanager
def client_of(scheduler: str) -> Iterator[Client]:
    """Dask's own configuration gives any certificates. The cluster is left running."""
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise FluxbrokerError(f"cannot use the Dask scheduler {scheduler}: {error}") from None
    with client:
        if not client.nthreads():
            log.warning("The Dask scheduler has no workers yet. The run starts when one joins.")
        yield client
