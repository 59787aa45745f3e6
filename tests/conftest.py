import itertools
import os
import shutil
import signal
import subprocess
import tarfile
import threading
from contextlib import closing
from http.server import ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from broker.base.cache import cache_path
from broker.classifier.choice import Classifier
from broker.local.kafka import Kafka
from broker.local.postgres import Postgres
from broker.local.services import scratch_folder
from broker.service.client import Client
from broker.service.pipeline import Pipeline
from broker.service.settings import Settings
from broker.stream.cluster import Cluster
from broker.training.data.download import plasticc_sample
from broker.training.data.plasticc import read_plasticc
from broker.training.data.truth import in_test_split
from tests.hooks import Hook
from tests.support import KAFKA_PASSWORD, ROOT

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")

# A developer's own settings must never lead a test to a real broker.
for name in list(os.environ):
    if name.startswith("FLUXBROKER_") and name not in ("FLUXBROKER_CACHE", "FLUXBROKER_TEST_DATA"):
        del os.environ[name]

# With this set, no catalogue is read from the developer's data folder, or written to it.
os.environ["FLUXBROKER_CACHE"] = str(cache_path())

# Two tests run at once. The commands' OpenMP threads would spin while they wait for a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Besides those that are marked so, these tests are slow, and `make check` leaves them out.
SLOW_FIXTURES = {"start_worker", "page"}  # worker processes, and a browser
SLOW_PATHS = ("tests/training/", "tests/bench/test_faults.py", "tests/stream/test_workers.py")


def pytest_collection_modifyitems(items):
    for item in items:
        if (
            SLOW_FIXTURES.intersection(item.fixturenames)
            or item.nodeid.startswith(SLOW_PATHS)
            or "gpflow" in item.name  # TensorFlow takes seconds to load and to trace
        ):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("FLUXBROKER_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "alerts").is_dir():
        pytest.skip("needs real packets and light curves: set FLUXBROKER_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def small_data(data, tmp_path_factory):
    """Some of the real objects: `--scale` shortens the training, but not the scoring."""
    folder = tmp_path_factory.mktemp("data")
    shutil.copytree(data / "osc/iPTF13bvn", folder / "osc/iPTF13bvn")
    with tarfile.open(data / "osc/catalog.tar.xz", "r|*") as archive:
        for member in itertools.islice(archive, 0, None, 10):
            archive.extract(member, folder / "osc", filter="data")
    (folder / "surveys").mkdir()
    shutil.copy(data / "surveys/ztf_lightcurves.csv.xz", folder / "surveys")
    labels = pd.read_csv(data / "surveys/ztf_metadata.csv").groupby("label").head(100)
    labels.to_csv(folder / "surveys/ztf_metadata.csv", index=False)
    for source in [*data.glob("sky/*_lightcurves.csv.xz"), *data.glob("rare/*_lightcurves.csv.xz")]:
        table = source.with_name(source.name.replace("lightcurves.csv.xz", "objects.csv"))
        objects = pd.read_csv(table, dtype={"object_id": str})
        most = 80 if source.parent.name == "sky" else 30
        chosen = objects.groupby("label", dropna=False).head(most)["object_id"]
        points = pd.read_csv(source, dtype={"object_id": str})
        (folder / source.parent.name).mkdir(exist_ok=True)
        shutil.copy(table, folder / source.parent.name)
        points[points["object_id"].isin(chosen)].to_csv(
            folder / source.relative_to(data),
            index=False,
            compression={"method": "xz", "preset": 0},
        )
    for name in ("rubin_context.csv", "hosts_objects.csv"):
        shutil.copy(data / "rare" / name, folder / "rare")
    return folder


@pytest.fixture(scope="session")
def plasticc():
    """PLAsTiCC's test split."""
    return [item for item in read_plasticc(*plasticc_sample()) if in_test_split(item.object_id)]


@pytest.fixture
def own_catalogs(tmp_path, monkeypatch):
    """A cache folder to add catalogues to, without the default ones."""
    monkeypatch.setenv("FLUXBROKER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("FLUXBROKER_DEFAULT_CATALOGS", "off")


@pytest.fixture(scope="session")
def classifier():
    return Classifier()


@pytest.fixture(scope="session")
def postgres():
    with scratch_folder() as folder, Postgres(folder) as server:
        yield server


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """Self-signed, for 127.0.0.1. Its key is beside it, in both.pem."""
    folder = tmp_path_factory.mktemp("tls")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    subprocess.run(f"{request} {files}".split(), cwd=folder, check=True, capture_output=True)
    both = (folder / "key.pem").read_text() + (folder / "certificate.pem").read_text()
    (folder / "both.pem").write_text(both)
    return folder / "certificate.pem"


@pytest.fixture(scope="session")
def kafka(certificate):
    secured = ["SASL_PLAINTEXT", "SASL_SSL"]
    login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    tokens = (  # it takes any that has no signature
        "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="kafka";'
    )
    properties = {
        "sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:ANONYMOUS",  # whoever uses the plain port
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificate.with_name("both.pem"),
        **{f"listener.name.{n.lower()}.scram-sha-512.sasl.jaas.config": login for n in secured},
        **{f"listener.name.{n.lower()}.oauthbearer.sasl.jaas.config": tokens for n in secured},
    }
    users = {"astronomer": KAFKA_PASSWORD}
    with scratch_folder() as folder, Kafka(folder, secured, properties, users) as server:
        yield server
        server.server.stop(signal.SIGKILL)  # closing every topic in order takes many seconds


@pytest.fixture
def pipeline(postgres):
    """On an empty database, without Kafka."""
    built = Pipeline(Settings(database_url=postgres.new_database()), create=True)
    with closing(built.database):
        yield built


@pytest.fixture
def client(pipeline):
    with Client(pipeline.settings) as reader:
        yield reader


@pytest.fixture
def new_settings(postgres, kafka):
    """Makes settings with a database, a group and topics of their own."""

    def make(partitions=3, **changes):
        name = os.urandom(5).hex()
        Cluster(kafka.address).create_topics([f"in-{name}"], partitions)
        own = {
            "database_url": postgres.new_database(),
            "kafka": kafka.address,
            "group": name,
            "topics": [f"in-{name}"],
            "output_topic": f"out-{name}",
            "dead_letter_topic": f"dead-{name}",
        }
        return Settings(**own | changes)

    return make


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr("broker.service.courier.IDLE_SECONDS", 0.02)
    monkeypatch.setattr("broker.service.courier.LONGEST_WAIT_SECONDS", 0.05)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    server.received, server.is_down, server.released = [], False, threading.Event()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.released.set()
    server.shutdown()
