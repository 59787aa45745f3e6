import logging

import pytest

from broker.base import logs
from broker.base.errors import FluxbrokerError
from broker.service.settings import Settings
from broker.stream.cluster import Cluster


@pytest.fixture
def load(tmp_path):
    def from_text(text, **flags):
        (tmp_path / "s.toml").write_text(text)
        return Settings.load(tmp_path / "s.toml", **flags)

    return from_text


def test_a_flag_outranks_the_environment_which_outranks_the_file(load, monkeypatch):
    monkeypatch.setenv("FLUXBROKER_GROUP", "environment")
    monkeypatch.setenv("FLUXBROKER_TOPICS", "a, b")
    monkeypatch.setenv("FLUXBROKER_KAFKA_OPTIONS__SASL_PASSWORD", "from-environment")
    text = '\ufeffgroup = "file"\nkafka = "k:1"\ntopics = "c"\n'
    text += 'start = 2026-01-31\n[kafka_options]\nsasl.username = "me"\n'
    settings = load(text, group="flag", kafka_options={"enable.partition.eof": False})
    assert (settings.group, settings.topics, settings.start) == ("flag", ["a", "b"], "2026-01-31")
    assert Cluster.of(settings).options == {
        "sasl.username": "me",
        "sasl.password": "from-environment",
        "enable.partition.eof": "false",
    }


def test_a_table_other_than_kafkas_options_is_replaced_whole(load, monkeypatch):
    monkeypatch.setenv("FLUXBROKER_FILTERS", '{"environment": {"topic": "e"}}')
    monkeypatch.setenv("FLUXBROKER_PRIOR", "Ia=1,II=2")
    settings = load('prior = {Ibc = 3}\n[filters.file]\ntopic = "f"\n')
    assert (list(settings.filters), settings.prior) == (["environment"], {"Ia": 1, "II": 2})


def test_the_environment_may_name_the_file_whose_paths_count_from_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FLUXBROKER_CONFIG", str(tmp_path / "s.toml"))
    with pytest.raises(FluxbrokerError, match=r"cannot read the settings in .*s\.toml"):
        Settings.load()
    (tmp_path / "s.toml").write_text('schemas = "avro"\ntopics = ["file"]\n')
    settings = Settings.load(schemas=None, topics=[])  # flags that were not given
    assert (settings.schemas, settings.topics) == (tmp_path / "avro", ["file"])


def test_settings_made_in_code_ignore_the_environment(monkeypatch):
    monkeypatch.setenv("FLUXBROKER_KAFKA", "real:9092")
    assert (Settings().kafka, Settings.load().kafka) == (None, "real:9092")


def test_a_variable_that_is_not_json_is_named(monkeypatch):
    monkeypatch.setenv("FLUXBROKER_FILTERS", "{")
    with pytest.raises(FluxbrokerError, match=r"in the environment: .*filters"):
        Settings.load()


def test_a_second_cluster_never_sees_the_first_ones_login(load):
    text = 'kafka = "a:1"\nkafka_options = {"sasl.password" = "first-login"}\n'
    assert Cluster.of(load(text), output=True).options == {"sasl.password": "first-login"}
    assert Cluster.of(load(text, output_kafka="b:1"), output=True) == Cluster("b:1", {})


def test_secrets_are_masked_in_logs(load, capsys):
    load('database_url = "postgresql://me:top%2Fsecret@host/db"\n')
    logs.configure(as_json=True)
    logging.getLogger("any").warning("login with top/secret failed")
    logging.getLogger().handlers.clear()
    assert "login with *** failed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('databse_url = "postgresql://me:hunter22@host"', "databse_url: is not a known name"),
        ('topics = ["^.*"]', "would loop"),
        ('topics = ["ztf_*"]', "a pattern starts with"),
        ('start = "yesterday"', "cannot read the time"),
        ('[filters.f]\ntopic = "t"\nwhere = "1=1"', "filters.f.where"),
        ('[filters.f]\ntopic = "classifications"', "different topics"),
        ('[filters.f]\ntopic = "t"\nwatchlist = "none.csv"', "none.csv: No such file"),
        ('config = "other.toml"', "config: is not a known name"),
        ("prior = {Ia = -1}", "prior.Ia"),
        ('output_format = "registry"', "needs output_schema_registry"),
        ('filters = {a = {topic = "t"}, b = {topic = "t", output_format = "json"}}', "one format"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(load, text, cause):
    with pytest.raises(FluxbrokerError, match=cause) as refusal:
        load(text)
    assert "hunter22" not in str(refusal.value)
