"""A classification, and the messages that carry it."""

import io
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple, cast

import fastavro
from pydantic.alias_generators import to_camel

from broker.alerts.formats import OutputFormat
from broker.alerts.output_schemas import ELASTICC_SCHEMA, OWN_SCHEMA, current
from broker.alerts.schemas import own_schema
from broker.alerts.writing import Writer, writer_of
from broker.base.release import VERSION
from broker.classifier.answer import Answer
from broker.classifier.forecast import DAYS, Forecast
from broker.classifier.provenance import Provenance
from broker.context.record import FACTS, Context

Trigger = Literal["alert", "refresh", "reclassify", "user"]

# ELAsTiCC's taxonomy.
_CLASS_IDS = {"Ia": 2222, "Ibc": 2223, "II": 2224, "Iax": 2225, "Ia-91bg": 2226, "SLSN-I": 2242}
_FACT_FIELDS = {name: to_camel(name) for name in FACTS if name not in ("ra", "dec")}
_RESIDUAL, _NOT_CLASSIFIED = 200, 300


class Classification(NamedTuple):
    id: str
    survey: str
    object_id: str
    revision: int
    trigger: Trigger
    is_current: bool
    alert_id: int
    packet_id: int
    mjd: float
    context: Context
    alert_sent_ms: int | None
    answer: Answer
    provenance: Provenance
    classified_ms: int
    other_ids: tuple[str, ...] = ()  # the "survey:id" names that share this answer
    n_detections: int | None = None
    n_nights: int | None = None

    @property
    def key(self) -> str:
        return f"{self.survey}:{self.object_id}"


@cache
def _blank_context() -> dict[str, Any]:
    """The record `context` can't grow, since consumers' schemas have other fields after it."""
    (field,) = (f for f in own_schema("classification")["fields"] if f["name"] == "context")
    return dict.fromkeys(inner["name"] for inner in field["type"][1]["fields"])


def _own_record(c: Classification) -> dict[str, Any]:
    context, more = _blank_context().copy(), dict[str, Any]()
    for name, value in c.context.known.items():
        if field := _FACT_FIELDS.get(name):
            (context if field in context else more)[field] = value
    return {
        "classificationId": c.id,
        "survey": c.survey,
        "objectId": c.object_id,
        "revision": c.revision,
        "trigger": c.trigger,
        "isCurrent": c.is_current,
        "alertId": str(c.alert_id),
        "mjdTai": c.mjd,
        "ra": c.context.ra,
        "dec": c.context.dec,
        "status": c.answer.status,
        "topClass": c.answer.top_class,
        "topProbability": c.answer.top_probability,
        "probabilities": c.answer.probabilities,
        "model": c.answer.model,
        "modelVersion": c.answer.model_version,
        "redshift": c.answer.redshift,
        "nPointsUsed": c.answer.n_points_used,
        "alertSentAt": c.alert_sent_ms,
        "classifiedAt": c.classified_ms,
        "otherKind": c.answer.other_kind,
        "reason": c.answer.reason,
        "context": context,
        "forecast": _forecast_record(c.answer.forecast) if c.answer.forecast else None,
        "otherIds": list(c.other_ids),
        "moreContext": more,
        "supernovaProbability": c.answer.supernova_probability,
        "kinds": c.answer.kinds or None,
        "forecastAs": c.answer.forecast_as,
        "zEstimate": c.answer.z_estimate,
        "zEstimateErr": c.answer.z_estimate_err,
        "absoluteMagnitude": c.answer.absolute_magnitude,
        "absoluteMagnitudeErr": c.answer.absolute_magnitude_err,
        "absoluteMagnitudeBasis": c.answer.absolute_magnitude_basis,
        "unusual": c.answer.unusual,
        "embedding": c.answer.embedding and list(c.answer.embedding),
        "embeddingVersion": c.answer.embedding_version,
        "nDetections": c.n_detections,
        "nNights": c.n_nights,
    }


def _forecast_record(forecast: Forecast) -> dict[str, Any]:
    return {
        "band": forecast.band,
        "mjdTai": forecast.mjd,
        "days": DAYS,
        "magnitudes": forecast.magnitudes,
        "magnitudeErrors": forecast.magnitude_errors,
        "peakMjdTai": forecast.peak_mjd,
        "peakMjdError": forecast.peak_mjd_error,
        "peakMagnitude": forecast.peak_magnitude,
        "peakMagnitudeError": forecast.peak_magnitude_error,
    }


def _elasticc_record(c: Classification) -> dict[str, Any]:
    odds: dict[int, float] = Counter()  # type: ignore[assignment]
    for name, probability in (c.answer.probabilities or {}).items():
        odds[_CLASS_IDS.get(name, _RESIDUAL)] += probability
    return {
        "alertId": c.packet_id,
        "diaSourceId": c.alert_id,
        "elasticcPublishTimestamp": c.alert_sent_ms or c.classified_ms,
        "brokerIngestTimestamp": c.classified_ms,
        "brokerName": "fluxbroker",
        "brokerVersion": VERSION,
        "classifierName": c.answer.model,
        "classifierParams": c.answer.model_version,
        "classifications": [
            {"classId": number, "probability": probability}
            for number, probability in (odds or {_NOT_CLASSIFIED: 1.0}).items()
        ],
    }


_RECORDS = {OWN_SCHEMA: _own_record, ELASTICC_SCHEMA: _elasticc_record}


@dataclass(frozen=True)
class Encoding:
    """How one topic gets its classifications."""

    format: OutputFormat = "fluxbroker"
    schema_id: int = 0  # in the registry, for that format

    @property
    def schema(self) -> str:
        return ELASTICC_SCHEMA if self.format == "elasticc" else OWN_SCHEMA

    @cached_property
    def headers(self) -> str:
        """As the outbox holds them, for `headers_to_send`."""
        headers = {"fingerprint": current(self.schema).fingerprint}
        if self.format == "elasticc":
            headers["schema"] = self.schema
        elif self.format != "fluxbroker":
            headers["format"] = self.format
        return json.dumps(headers, separators=(",", ":"))

    def encode(self, classification: Classification) -> bytes:
        return self.encode_all([classification])[0]

    def encode_all(self, classifications: Sequence[Classification]) -> list[bytes]:
        records = list(map(_RECORDS[self.schema], classifications))
        if self.format == "json":
            return [json.dumps(record, separators=(",", ":")).encode() for record in records]
        frame = b"\0" + self.schema_id.to_bytes(4) if self.format == "registry" else b""
        return [frame + body for body in _writer(self.schema)(records)]


@cache
def _writer(schema: str) -> Writer:
    return writer_of(current(schema).parsed)


def decode(body: bytes, schema: str = OWN_SCHEMA) -> dict[str, Any]:
    """What `Encoding` wrote. `messages.py` reads other releases and formats too."""
    record = fastavro.schemaless_reader(io.BytesIO(body), current(schema).parsed, None)
    return cast(dict[str, Any], record)
