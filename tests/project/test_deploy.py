"""What can be checked of `deploy/` without a container engine."""

import yaml

from broker.service.settings import Settings
from tests.support import ROOT, fluxbroker

DEPLOY = ROOT / "deploy"


def test_compose_gives_settings_and_commands_that_exist(monkeypatch):
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
    for name, value in services["worker"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = Settings.load()
    assert (
        f"PLAINTEXT://{settings.kafka}"
        == services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    )
    assert settings.model_fields_set == {"database_url", "kafka", "metrics_host", "metrics_port"}
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
        if "build" in service:
            fluxbroker(*service["command"], "--help")


def test_kubernetes_probes_the_port_that_the_settings_open():
    folder = DEPLOY / "kubernetes"
    worker = yaml.safe_load((folder / "worker.yaml").read_text())["spec"]["template"]["spec"]
    (container,) = worker["containers"]
    assert (
        container["ports"][0]["containerPort"]
        == Settings.load(folder / "fluxbroker.toml").metrics_port
    )
    fluxbroker(*container["args"], "--help")


def test_each_alerting_rule_parses_and_says_what_is_wrong():
    (group,) = yaml.safe_load((DEPLOY / "alerts.yaml").read_text())["groups"]
    assert {tuple(rule["annotations"]) for rule in group["rules"]} == {("summary",)}
