"""Apache Kafka as one KRaft node on loopback. Its jars come through the user's own Maven mirror."""

import base64
import os
import re
import shutil
import signal
import socket
import ssl
import struct
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from broker.base.cache import cache_folder, once, run
from broker.local import conda
from broker.local.server import AddressTaken, Server, free_ports

VERSION = "4.1.1"
OLDEST_JAVA = 17

_ADDRESS = re.compile(r"127\.0\.0\.1:\d+")
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>fluxbroker</groupId><artifactId>local-kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


def _conda_tools() -> Path:
    return conda.install("java", ["openjdk 21.*", "maven 3.9.*"])


def find_java() -> Path:
    if found := shutil.which("java"):
        banner = subprocess.run([found, "-version"], capture_output=True, text=True).stderr
        if (version := re.search(r'version "(\d+)', banner)) and int(version[1]) >= OLDEST_JAVA:
            return Path(found)
    return _conda_tools() / "java"


def _trust_store() -> bytes:
    """The certificates that Python trusts, as a JKS file without a password."""
    certificates = ssl.create_default_context().get_ca_certs(binary_form=True)
    entries = (
        struct.pack(">iH4sqH5si", 2, 4, b"%04d" % i, 0, 5, b"X.509", len(der)) + der
        for i, der in enumerate(certificates)
    )
    return struct.pack(">Iii", 0xFEEDFEED, 2, len(certificates)) + b"".join(entries)


def fetch_jars(java: Path) -> Path:
    def fill(folder: Path) -> None:
        maven = shutil.which("mvn") or _conda_tools() / "mvn"
        env = os.environ | {"PATH": f"{java.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
        (pom := folder / "pom.xml").write_text(_POM)
        goal = [
            "dependency:copy-dependencies",
            "-DincludeScope=runtime",
            f"-DoutputDirectory={folder}",
        ]
        if java.is_relative_to(cache_folder()):  # conda's Java knows none of the machine's own CAs
            (trusted := folder / "trusted.jks").write_bytes(_trust_store())
            goal.append(f"-Djavax.net.ssl.trustStore={trusted}")
        run([maven, "-B", "-q", "-f", pom, *goal], "download Kafka", env=env)

    return once(cache_folder() / f"kafka-{VERSION}", f"Apache Kafka {VERSION}", fill)


class Kafka:
    """As a context, it runs on the data in `folder`, which it creates if need be.

    `secured` adds listeners by protocol, such as SASL_SSL; `properties` and `users` configure them.
    `address` is one that it has had before. Without that, it finds a free port.
    """

    def __init__(
        self,
        folder: Path,
        secured: Sequence[str] = (),
        properties: Mapping[str, object] = {},
        users: Mapping[str, str] = {},
        address: str | None = None,
    ) -> None:
        self._folder, self._extra, self._users = folder.resolve(), properties, users
        names = ["PLAINTEXT", *secured, "CONTROLLER"]
        kept = [address] if address and _ADDRESS.fullmatch(address) else []
        free = [f"127.0.0.1:{port}" for port in free_ports(len(names))]
        self.addresses = dict(zip(names, dict.fromkeys(kept + free), strict=False))
        self.address = self.addresses["PLAINTEXT"]

    def _properties(self) -> dict[str, object]:
        listeners = ",".join(f"{name}://{address}" for name, address in self.addresses.items())
        protocols = (f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in self.addresses)
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(protocols),
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1_000,
            "broker.heartbeat.interval.ms": 500,
            "broker.session.timeout.ms": 4_000,
            "log.cleaner.dedupe.buffer.size": 2**24,
            **self._extra,
        }

    def __enter__(self) -> Self:
        java = find_java()
        self._folder.mkdir(parents=True, exist_ok=True)
        config = self._folder / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self._properties().items()))
        jvm: list[str | Path] = [
            java,
            *(
                "-Xmx512m",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
            ),  # small, and quick to start
            "-Djava.net.preferIPv4Stack=true",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            *("-cp", fetch_jars(java) / "*"),
        ]
        if not (self._folder / "data" / "meta.properties").exists():
            cluster_id = base64.urlsafe_b64encode(b"\0" + os.urandom(15)).decode().rstrip("=")
            users = [
                f"--add-scram=SCRAM-SHA-512=[name={n},password={p}]" for n, p in self._users.items()
            ]
            tool = [
                "kafka.tools.StorageTool",
                "format",
                "-t",
                cluster_id,
                "-c",
                str(config),
                *users,
            ]
            run([*jvm, *tool], "set up Kafka", cwd=self._folder)
        command, log = [*jvm, "kafka.Kafka", config], self._folder / "log.txt"
        self.server = Server(
            "Kafka", command, log, self._answers, signal.SIGTERM, self._check_port, cwd=self._folder
        )
        self.server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.server.stop()

    def _check_port(self) -> None:
        host, _, port = self.address.partition(":")
        try:
            socket.create_server((host, int(port))).close()
        except OSError:
            raise AddressTaken("Kafka", self.address) from None

    def _answers(self) -> bool:
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        try:
            return bool(admin.list_topics(timeout=0.5).brokers)
        except KafkaException:
            return False
