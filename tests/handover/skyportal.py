"""A stand-in for SkyPortal. It checks each body with the models of SkyPortal's own client.

It follows the server's handlers of August 2026 in what a repeat does: a candidate is added for
each new time, a classification always, an annotation is refused, and known points are passed over.
Like SkyPortal's nginx, it answers 429 to requests beyond a rate and a burst.
"""

import json
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import BaseModel
from skyportal_py.candidates import CandidatePost
from skyportal_py.classifications import ClassificationPost, ClassificationUpdate
from skyportal_py.photometry import PhotometryPost

TOKEN = "6f1e0c1a-secret-token"
FILTER_ID, GROUP_ID, TAXONOMY_ID = 12, 7, 3
BANDS = {1: ["ztfg", "ztfr", "ztfi"], 5: [f"lsst{letter}" for letter in "ugrizy"]}
CLASSES = ["Ia", "Ia-02cx", "Ia-91bg", "Ib/c", "Type II", "Ic-SLSN"]
NAME = r"([0-9A-Za-z_-]+)"


class AnnotationPost(BaseModel, extra="forbid"):
    """The client has no model of this one."""

    origin: str
    data: dict[str, str | float]
    group_ids: list[int]


def checked(model, body):
    model.model_validate_json(json.dumps(body), strict=True)
    return body


class SkyPortal(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.candidates, self.annotations, self.classifications = [], [], []
        self.points, self.writes = set(), []
        self.fails_after = None  # a path at which it stores the body, and then fails
        self.requests_per_second, self.burst = 5, 10
        self.refused, self._drained_at = [], 0.0

    def admits(self):
        """A leaky bucket, as in nginx's limit_req."""
        now, interval = time.monotonic(), 1 / self.requests_per_second
        if self._drained_at - now > self.burst * interval:
            return False
        self._drained_at = max(self._drained_at, now) + interval
        return True

    def settings(self, **changes):
        return {
            "url": f"http://127.0.0.1:{self.server_port}",
            "token": TOKEN,
            "filter_id": FILTER_ID,
            "instruments": {"ztf": 1, "lsst": 5},
            "taxonomy_id": TAXONOMY_ID,
        } | changes

    def routes(self):
        def of_object(entries):
            return lambda _, name: [one for one in entries if one["obj_id"] == name]

        tree = {"class": "Supernova", "subclasses": [{"class": name} for name in CLASSES]}
        return {
            f"GET filters/{FILTER_ID}": lambda _: {"group_id": GROUP_ID},
            r"GET instrument/(\d+)": lambda _, number: {"filters": BANDS[int(number)]},
            f"GET taxonomy/{TAXONOMY_ID}": lambda _: {"hierarchy": tree},
            f"HEAD candidates/{NAME}": self.candidate,
            rf"GET candidates/{NAME}\?includeAlerts=true": self.candidate,
            "POST candidates": lambda body: self.candidates.append(checked(CandidatePost, body)),
            "PUT photometry": self.add_points,
            f"GET sources/{NAME}/annotations": of_object(self.annotations),
            f"POST sources/{NAME}/annotations": self.annotate,
            rf"PUT sources/{NAME}/annotations/(\d+)": self.update_annotation,
            f"GET sources/{NAME}/classifications": of_object(self.classifications),
            "POST classification": self.classify,
            r"PUT classification/(\d+)": self.update_classification,
        }

    def candidate(self, _, name):
        if not (passings := [one for one in self.candidates if one["id"] == name]):
            raise KeyError(name)
        return {"filter_ids": [number for one in passings for number in one["filter_ids"]]}

    def add_points(self, body):
        self.candidate(None, checked(PhotometryPost, body)["obj_id"])
        columns = (body[name] for name in ("instrument_id", "filter", "mjd", "flux", "fluxerr"))
        for instrument_id, band, *values in zip(*columns, strict=True):
            if band not in BANDS[instrument_id]:
                raise ValueError(f"the instrument has no filter {band}")
            self.points.add((body["obj_id"], band, *values))

    def annotate(self, body, name):
        origin = checked(AnnotationPost, body)["origin"]
        if any((one["obj_id"], one["origin"]) == (name, origin) for one in self.annotations):
            raise ValueError("Annotation already exists")
        self.annotations.append(body | {"obj_id": name, "id": len(self.annotations)})

    def update_annotation(self, body, _, number):
        self.annotations[int(number)]["data"] = body["data"]

    def classify(self, body):
        if checked(ClassificationPost, body)["classification"] not in CLASSES:
            raise ValueError("That classification is not in the allowed classes")
        self.classifications.append(body | {"id": len(self.classifications)})

    def update_classification(self, body, number):
        self.classifications[int(number)] |= {"ml": False} | checked(ClassificationUpdate, body)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, data = self.outcome(self.path.removeprefix("/api/"), body)
        # A careless server echoes what it was sent.
        reply = {"status": "success", "data": data, "message": self.headers["Authorization"]}
        self.send_response(status)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(json.dumps(reply).encode())

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def outcome(self, path, body):
        if not self.server.admits():
            self.server.refused.append(path)
            return 429, None
        if self.headers["Authorization"] != f"token {TOKEN}":
            return 401, None
        for pattern, serve in self.server.routes().items():
            if match := re.fullmatch(pattern, f"{self.command} {path}"):
                try:
                    data = serve(body, *match.groups())
                except (KeyError, ValueError) as error:
                    return 404 if isinstance(error, KeyError) else 400, None
                if body is not None:
                    self.server.writes.append((self.command, path, body))
                return 502 if body and path == self.server.fails_after else 200, data
        return 404, None

    def log_message(self, *_):
        pass
