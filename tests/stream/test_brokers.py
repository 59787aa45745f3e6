"""The manual's recipes for Fink, Lasair and Babamul, on a Kafka that asks what theirs do."""

import json
import re
import shlex
import signal
import subprocess
import tomllib
from contextlib import closing

import pytest
import sqlalchemy as sa
from confluent_kafka import Producer
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from broker import Client, FluxbrokerError
from broker.alerts import limits
from broker.alerts.wrappers import lasair
from broker.bench import wrapped
from broker.local.kafka import Kafka
from broker.local.services import scratch_folder
from broker.photometry.bands import band_name
from broker.service.connect import open_database
from broker.service.settings import Settings
from broker.stream import brokers
from broker.stream.cluster import Cluster
from broker.stream.consume import consume_stream
from tests.alerts import brokers_samples as real
from tests.support import (
    COMMAND,
    KAFKA_PASSWORD,
    ROOT,
    curve_of,
    environment,
    fluxbroker,
    framed,
    published,
    rubin_schema,
    send,
    source,
    wait_for,
)

LOGIN = "babamul-1234"
TOPICS = {
    "Fink": "fink_most_likely_sn_lsst",
    "Lasair": "lasair_123supernovae",
    "Babamul": "babamul.ztf.lsst-match.stellar",
}
SAMPLES = {"Fink": real.fink, "Lasair": real.lasair, "Babamul": real.babamul}
# Soon after the samples' dates.
NIGHTS = {"Fink": "2026-03-23", "Lasair": "2026-01-10", "Babamul": "2026-06-22"}
SUPERNOVA = wrapped.Sighting("rubin", "170587115523932323", 7, curve_of(9, start=61_030), 120, 20)


@pytest.fixture(scope="module")
def theirs():
    """The plain port allows anything, as Fink's may. The login has only Babamul's permissions."""
    properties = {
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "auto.create.topics.enable": "true",
    }
    allowed = [
        (ResourceType.TOPIC, "babamul.", AclOperation.READ),
        (ResourceType.TOPIC, "babamul.", AclOperation.DESCRIBE),
        (ResourceType.GROUP, f"{LOGIN}-", AclOperation.READ),
    ]
    prefixed, who, allow = ResourcePatternType.PREFIXED, f"User:{LOGIN}", AclPermissionType.ALLOW
    rules = [AclBinding(kind, name, prefixed, who, "*", do, allow) for kind, name, do in allowed]
    with (
        scratch_folder() as folder,
        Kafka(folder, ["SASL_PLAINTEXT"], properties, {LOGIN: KAFKA_PASSWORD}) as server,
    ):
        admin = AdminClient({"bootstrap.servers": server.address})
        for future in admin.create_acls(rules).values():
            future.result()
        yield server
        server.server.stop(signal.SIGKILL)


@pytest.fixture(scope="module")
def local():
    """The file of a running `fluxbroker local`."""
    with scratch_folder() as folder:
        process = subprocess.Popen([*COMMAND, "local", folder], env=environment())
        file = folder / "services.toml"
        try:
            wait_for(lambda: process.poll() or (file.exists() and file.read_text()))
            yield file
        finally:
            process.terminate()
            process.wait()


def put(kafka, topic, messages):
    Cluster(kafka.address).create_topics([topic], 2)
    producer = Producer({"bootstrap.servers": kafka.address})
    for message in messages:
        producer.produce(topic, message.value, message.key)
    assert producer.flush(60) == 0


def foreign_topics(kafka):
    names = Cluster(kafka.address).partitions()
    return [name for name in names if not name.startswith(("fink", "lasair", "babamul", "__"))]


def recipe(name):
    """Its variables and its commands."""
    page = (ROOT / "docs/guide/brokers.md").read_text()
    block = re.search(rf"^## {name}\n.*?^```shell\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1]
    lines = list(map(shlex.split, block.splitlines()))
    variables = dict(words[1].split("=", 1) for words in lines if words[0] == "export")
    return variables, [words[1:] for words in lines if words[0] == "fluxbroker"]


@pytest.mark.slow
@pytest.mark.parametrize("name", TOPICS)
def test_a_recipe_leads_from_real_messages_to_a_target_list(name, data, theirs, local):
    samples = SAMPLES[name](data)
    if name == "Lasair":  # the real ones are too far south
        host = {"classification": "SN", "separationArcsec": 2.0, "photoZ": 0.2}
        points = {("rubin", SUPERNOVA.object_id): real.points_in(SUPERNOVA.curve)}
        samples.append(real.Sample(*wrapped.lasair(SUPERNOVA, columns=host), points))
    put(theirs, TOPICS[name], samples)
    variables, (consume, tonight) = recipe(name)
    has_login = "FLUXBROKER_KAFKA_OPTIONS__SASL_USERNAME" in variables
    variables["FLUXBROKER_KAFKA"] = theirs.addresses["SASL_PLAINTEXT" if has_login else "PLAINTEXT"]
    if has_login:
        variables["FLUXBROKER_KAFKA_OPTIONS__SASL_USERNAME"] = LOGIN
        variables["FLUXBROKER_KAFKA_OPTIONS__SASL_PASSWORD"] = KAFKA_PASSWORD
    env = environment() | variables | {"FLUXBROKER_CONFIG": str(local)}
    own = Settings(**tomllib.loads(local.read_text()))

    assert "dead letters" not in fluxbroker(*consume, env=env).stderr
    listed = fluxbroker(*tonight, "--date", NIGHTS[name], env=env).stdout
    status = json.loads(fluxbroker("status", "--json", env=env).stdout)

    sent = {}
    for sample in samples:
        for key, points in sample.points.items():
            sent.setdefault(key, []).extend(points)
    for key, points in sent.items():
        real.assert_every_flux(stored_points(own, *key), points)
    assert any(object_id in listed for _, object_id in sent), listed
    assert (status["lag"], status["unsent"]) == (0, 0)
    assert {(m["survey"], m["objectId"]) for m in published(own)} >= sent.keys()
    assert foreign_topics(theirs) == []
    if name == "Lasair":
        assert status["alerts"][f"skipped_{lasair.NO_LIGHT_CURVE}"] == 2


def stored_points(settings, survey, object_id):
    """Through the view that has each id's own points."""
    query = sa.text(
        "SELECT mjd, wavelength_aa, flux_njy, flux_err_njy, detected FROM photometry "
        "WHERE survey = :survey AND object_id = :id"
    )
    with closing(open_database(settings)) as database, database.reading() as connection:
        rows = connection.execute(query, {"survey": survey, "id": object_id})
        return [real.Point(mjd, band_name(aa), *rest) for mjd, aa, *rest in rows]


@pytest.fixture
def far_away(monkeypatch):
    monkeypatch.setattr(brokers, "is_on_this_machine", lambda _: False)


def test_sites_with_only_postgres_each_get_all_alerts_and_write_nothing(theirs, postgres, far_away):
    put(theirs, "fink_sn_lsst", [wrapped.fink(SUPERNOVA)])
    given = {"kafka": theirs.address, "topics": "^fin._sn_lsst"}  # which doesn't name the broker
    sites = [Settings(database_url=postgres.new_database(), **given) for _ in range(2)]
    for site in sites:
        consume_stream(site, until_idle=True)
        with Client(site) as client:
            assert client.look_up(SUPERNOVA.object_id).facts["top_class"]
            assert client.overview().unsent == 1
    first, second = map(brokers.group_in_kafka, sites)
    assert first != second and first == brokers.group_in_kafka(sites[0])
    assert brokers.group_in_kafka(sites[0].model_copy(update={"group": "mine"})) == "mine"
    with pytest.raises(FluxbrokerError, match="another broker's"):
        send(Settings(kafka=theirs.address), [b"packet"])
    assert foreign_topics(theirs) == []


def test_a_login_that_may_only_read_a_broker_needs_no_other_cluster(theirs, postgres):
    put(theirs, topic := "babamul.lsst.no-ztf-match.stellar", [wrapped.babamul(SUPERNOVA)])
    login = {"sasl.username": LOGIN, "sasl.password": KAFKA_PASSWORD}
    login |= {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512"}
    settings = Settings(
        database_url=postgres.new_database(),
        kafka=theirs.addresses["SASL_PLAINTEXT"],
        kafka_options=login,
        topics=topic,
    )
    assert consume_stream(settings, until_idle=True).alerts["answered"] == 1
    assert brokers.group_in_kafka(settings) == f"{LOGIN}-fluxbroker"


def test_a_dead_letter_of_finks_can_be_retried(new_settings, kafka, monkeypatch):
    settings = new_settings()
    put(kafka, settings.topics[0], [wrapped.fink(SUPERNOVA)])
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_POINTS_PER_MESSAGE", 1)
        assert consume_stream(settings, until_idle=True).alerts["dead_letter"] == 1
    fluxbroker("dead-letters", "retry", settings=settings)
    assert [message["objectId"] for message in published(settings)] == [SUPERNOVA.object_id]


def test_an_alert_with_a_renamed_field_is_kept_until_it_can_be_read(new_settings, tmp_path):
    settings, schema, file = new_settings(schemas=tmp_path), rubin_schema(), tmp_path / "a.avsc"
    file.write_text(json.dumps(schema).replace('"psfFlux"', '"flux"'))
    send(settings, [framed(1101, schema, {"diaSource": source()})])
    assert consume_stream(settings, until_idle=True).alerts["dead_letter"] == 1
    listed = fluxbroker("dead-letters", "list", settings=settings).stdout
    assert "diaSource.psfFlux is missing" in listed and not published(settings)
    file.write_text(json.dumps(schema))
    fluxbroker("dead-letters", "retry", settings=settings)
    assert len(published(settings)) == 1


@pytest.mark.parametrize(
    ("servers", "is_here"),
    [
        ("127.0.0.1:9092", True),
        ("PLAINTEXT://LocalHost:9092", True),
        ("[::1]:9092", True),
        ("localhost", True),
        ("192.0.2.1:24499", False),
        ("kafka.example.org:9092, 127.0.0.1:9092", False),
    ],
)
def test_which_addresses_are_on_this_machine(servers, is_here):
    assert brokers.is_on_this_machine(Cluster(servers)) == is_here
