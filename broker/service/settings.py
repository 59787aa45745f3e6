"""All settings. A flag outranks the environment, which outranks the TOML file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from pydantic import BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    SettingsConfigDict,
    SettingsError,
)

from broker.base.errors import FluxbrokerError, explain
from broker.base.logs import keep_secret
from broker.objects.filters import Filter, Topic
from broker.photometry.times import parse_time

_SECRET_OPTION = re.compile(r"password|secret|key\.pem|jaas|oauthbearer\.config|passphrase")


def names_topic(pattern: str, topic: str) -> bool:
    """A pattern starts with ^. Anything else is one topic's name."""
    return bool(re.match(pattern, topic)) if pattern.startswith("^") else pattern == topic


def _flattened(options: Any, prefix: str = "") -> Any:
    """TOML reads an unquoted `sasl.username` as a table within a table."""
    if not isinstance(options, dict):
        return options
    flat: dict[str, str] = {}
    for name, value in options.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            text = value.get_secret_value() if isinstance(value, SecretStr) else value
            flat[f"{prefix}{name}".lower()] = (
                str(text).lower() if isinstance(text, bool) else str(text)
            )
    return flat


def _listed(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [value] if value.startswith("^") else [name.strip() for name in value.split(",")]


def _shares(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return {name.strip(): share for name, _, share in (p.partition("=") for p in value.split(","))}


KafkaOptions = Annotated[dict[str, SecretStr], BeforeValidator(_flattened)]
Share = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Settings(BaseSettings):
    """docs/operators.md describes each."""

    model_config = SettingsConfigDict(
        env_prefix="FLUXBROKER_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    database_url: SecretStr | None = None
    kafka: str | None = None
    kafka_options: KafkaOptions = {}
    output_kafka: str | None = None
    output_kafka_options: KafkaOptions = {}
    topics: Annotated[list[str], NoDecode, BeforeValidator(_listed), Field(min_length=1)] = [
        "alerts"
    ]
    output_topic: Topic = "classifications"
    dead_letter_topic: Topic = "dead-letters"
    output_format: Literal["fluxbroker", "elasticc"] = "fluxbroker"
    group: Annotated[str, Field(min_length=1)] = "fluxbroker"
    start: Annotated[str, BeforeValidator(str)] = "beginning"
    schemas: Path | None = None
    schema_registry: SecretStr | None = None
    bare_topics: dict[str, str] = {}
    model: str | None = None
    engine: Literal["compiled", "gpflow"] = "compiled"
    prior: Annotated[dict[str, Share], NoDecode, BeforeValidator(_shares)] = {}
    batch_size: Annotated[int, Field(ge=1, le=10_000)] = 500
    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, Field(ge=1, le=65_535)] | None = None
    log_json: bool = False
    filters: dict[str, Filter] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.hide_secrets()
        if self.start.lower() not in ("beginning", "end"):
            parse_time(self.start)
        own = [self.output_topic, self.dead_letter_topic]
        if len(set(own)) < 2 or any(rule.topic in own for rule in self.filters.values()):
            raise ValueError("the output, the dead letters and the filters need different topics")
        for pattern in (*self.topics, *self.bare_topics):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"the topic pattern {pattern!r} is broken: {error}") from None
            if not re.fullmatch(r"\^.*|[\w.-]{1,249}", pattern, re.ASCII):
                raise ValueError(f"{pattern!r} is no topic's name; a pattern starts with ^")
        if self.output_kafka in (None, self.kafka):
            for topic in filter(self.reads, self.output_topics):
                raise ValueError(f"{topic} is both read and written: its messages would loop")
        return self

    def hide_secrets(self) -> None:
        for options in (self.kafka_options, self.output_kafka_options):
            for name in filter(_SECRET_OPTION.search, options):
                keep_secret(options[name].get_secret_value())
        for url in filter(None, (self.database_url, self.schema_registry)):
            for match in re.finditer(r"://[^:/]*:(.*)@|password=([^&]*)", url.get_secret_value()):
                keep_secret(password := match[1] or match[2] or "")
                keep_secret(unquote(password))

    def reads(self, topic: str) -> bool:
        return any(names_topic(pattern, topic) for pattern in self.topics)

    @property
    def output_topics(self) -> list[str]:
        filtered = (rule.topic for rule in self.filters.values())
        return list(dict.fromkeys([self.output_topic, self.dead_letter_topic, *filtered]))

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        return (sources["init_settings"],)  # `load` has already put the layers together

    @classmethod
    def load(cls, file: Path | None = None, **flags: Any) -> Self:
        if file is None and (named := os.environ.get("FLUXBROKER_CONFIG")):
            file = Path(named)
        try:
            environment = EnvSettingsSource(cls)()
        except SettingsError as error:
            raise FluxbrokerError(f"in the environment: {error}") from None
        for name in ("kafka_options", "output_kafka_options"):  # a variable's name has no dots
            if isinstance(options := environment.get(name), dict):
                environment[name] = {key.replace("_", "."): value for key, value in options.items()}
        values: dict[str, Any] = {}
        for layer in (_read(file) if file else {}, environment, flags):
            for name, value in layer.items():
                if name.endswith("_options") and isinstance(value, dict):
                    values[name] = values.get(name, {}) | _flattened(value)
                elif value is not None and value != []:
                    values[name] = value
        try:
            return cls(**values)
        except ValidationError as error:
            raise FluxbrokerError(f"setting {explain(error)}") from None


def _read(file: Path) -> dict[str, Any]:
    """Paths in the file count from its own folder."""
    try:
        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FluxbrokerError(f"cannot read the settings in {file}: {cause}") from None
    values = {name.lower().replace("-", "_"): value for name, value in values.items()}
    rules = values["filters"].values() if isinstance(values.get("filters"), dict) else ()
    for table, name in ((values, "schemas"), *((rule, "watchlist") for rule in rules)):
        if isinstance(table, dict) and isinstance(table.get(name), str):
            table[name] = file.parent / Path(table[name]).expanduser()
    if isinstance(model := values.get("model"), str) and (file.parent / model).is_dir():
        values["model"] = str(file.parent / model)
    return values
