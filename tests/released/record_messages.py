"""Write FOLDER/messages.json with a release's own code: two answers in each of its formats."""

import json
import sys
from pathlib import Path

from broker.alerts import classification
from broker.alerts.classification import Classification, Encoding
from broker.alerts.output_schemas import headers_to_send
from broker.classifier.answer import Answer, Status
from broker.classifier.forecast import DAYS, Forecast
from broker.classifier.provenance import Provenance
from broker.context.record import Context

MODEL = "lsst", "0123456789ab"
FULL = {
    "alert_id": 170587115523932324,
    "packet_id": 170587115523932324,
    "alert_sent_ms": 1_700_000_000_123,
    "other_ids": ("ztf:ZTF23madeup",),
    "context": Context(ra=10.5, dec=-20.25, redshift=0.05, host_name="NGC 1", parallax_mas=0.5),
    "answer": Answer(
        *MODEL,
        Status.CLASSIFIED,
        probabilities={"Ia": 0.25, "II": 0.125, "other": 0.625},
        n_points_used=12,
        redshift=0.05,
        other_kind="TDE",
        reason="a known AGN",
        forecast=Forecast(
            "lsstr", 60_000.5, (19.5,) * len(DAYS), (0.25,) * len(DAYS), 60_004.0, 2.0, 19.0, 0.5
        ),
        kinds={"TDE": 0.5},
        supernova_probability=0.375,
        forecast_as="TDE",
        z_estimate=0.0625,
        z_estimate_err=0.015625,
        unusual=0.25,
        embedding=(0.5, -0.25),
        embedding_version="01234567",
        absolute_magnitude=-18.5,
        absolute_magnitude_err=0.125,
        absolute_magnitude_basis="measured",
    ),
}
BARE = {
    "alert_id": 0,
    "packet_id": 0,
    "alert_sent_ms": None,
    "context": Context(),
    "answer": Answer(*MODEL, Status.TOO_FEW_DETECTIONS),
}


def answers():
    """One with every field filled, and one with as few as can be."""
    for number, values in enumerate((FULL, BARE), start=1):
        yield Classification(
            id=f"00000000-0000-4000-8000-00000000000{number}",
            survey="rubin",
            object_id="170587115523932323",
            revision=number,
            trigger="alert",
            is_current=True,
            mjd=60_000.5,
            classified_ms=1_700_000_001_456,
            provenance=Provenance("a release", MODEL[1], "a prior", "none"),
            **values,
        )


def written(answer, form):
    schema = classification.ELASTICC_SCHEMA if form == "elasticc" else classification.OWN_SCHEMA
    encoding = Encoding(form, schema_id=7)
    bare = Encoding(form if form == "elasticc" else "fluxbroker").encode(answer)
    return {
        "format": form,
        "headers": headers_to_send(encoding.headers),
        "value": encoding.encode(answer).hex(),
        "record": classification.decode(bare, schema),
    }


forms = ["fluxbroker", "elasticc", "registry", "json"]
lines = [json.dumps(written(one, form), default=str) for one in answers() for form in forms]
(Path(sys.argv[1]) / "messages.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
