"""A model: a card and its networks. Training, `classify` and the consumer all answer through it."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from broker.base import resources
from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.classifier.answer import Answer, Status
from broker.classifier.card import CARD_FILE, Card
from broker.classifier.classes import OTHER
from broker.classifier.inputs import Inputs
from broker.classifier.network import Network
from broker.gp.engines import load_engine
from broker.photometry.bands import ZTF_AA
from broker.photometry.curve import LightCurve
from broker.photometry.units import usable_redshift

Question = tuple[LightCurve, float | None]  # and a redshift

# A curve that passes any cuts, with which a network is checked against its card.
_PROBE = LightCurve.of(range(0, 40, 2), [5e3, 6e3] * 10, [1e4] * 20, [1e2] * 20, [True] * 20)


def shipped_models() -> list[str]:
    return sorted(path.parent.name for path in resources.MODELS.glob(f"*/{CARD_FILE}"))


def model_folder(name: str | Path) -> Path:
    """A shipped model's folder by name, or else the folder of that name."""
    if isinstance(name, str) and name.lower() in shipped_models():
        return resources.MODELS / name.lower()
    if not Path(name).is_dir():
        raise FluxbrokerError(
            f"no model {str(name)!r}: give a folder, or one of {', '.join(shipped_models())}"
        )
    return Path(name)


class Model:
    """Loads only JSON and LiteRT flatbuffers, so a model's files can run no code."""

    def __init__(
        self, name: str | Path, engine: str = "compiled", prior: Mapping[str, float] = {}
    ) -> None:
        folder = model_folder(name)
        self.card = card = Card.read(folder)
        self._engine = load_engine(engine)
        self._reweight = np.array([_weight(card, label, prior) for label in card.classes])
        # By whether there is a redshift.
        self.networks: dict[bool, Callable[[Floats, Floats], Floats]] = {}
        digest = hashlib.sha256(card.model_dump_json(include={"classes", "recipe"}).encode())
        digest.update(self._reweight.tobytes())
        loaded: dict[bytes, Network] = {}  # a live model names one file for both
        for has_redshift, file in ((False, card.network), (True, card.redshift_network)):
            if file is None:
                continue
            try:
                flatbuffer = (folder / file).read_bytes()
                network = loaded[flatbuffer] = loaded.get(flatbuffer) or Network(flatbuffer)
            except (OSError, ValueError, RuntimeError, KeyError) as error:
                raise FluxbrokerError(f"cannot load the network {folder / file}: {error}") from None
            probe = card.recipe.prepare(
                _PROBE, 0.1 if has_redshift else None, load_engine("compiled")
            )
            shapes = network.image_shape, network.n_scalars, network.n_classes
            if isinstance(probe, Inputs) and shapes != (
                probe.image.shape,
                len(probe.scalars),
                len(card.classes),
            ):
                raise FluxbrokerError(f"{folder / file} does not match {CARD_FILE}")
            digest.update(flatbuffer)
            self.networks[has_redshift] = network
        self.version = digest.hexdigest()[:12]

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    def prepare(self, curve: LightCurve, redshift: float | None = None) -> Inputs | Status:
        return self.card.recipe.prepare(curve, redshift, self._engine)

    def classify(self, curve: LightCurve, redshift: float | None = None) -> Answer:
        return self.classify_all([(curve, redshift)])[0]

    def classify_all(
        self, questions: Sequence[Question], waiting: Callable[[], None] = lambda: None
    ) -> list[Answer]:
        """All fits come first and then all networks, so each stays in the processor's cache."""
        card = self.card
        redshifts = [usable_redshift(z) if card.redshift_network else None for _, z in questions]
        prepared = []
        for (curve, _), redshift in zip(questions, redshifts, strict=True):
            prepared.append(self.prepare(curve, redshift))
            waiting()
        return list(map(self._answer, prepared, redshifts))

    def _answer(self, inputs: Inputs | Status, redshift: float | None) -> Answer:
        name, classes = self.card.name, self.card.classes
        if isinstance(inputs, Status):
            return Answer(name, self.version, inputs, None, 0, None)
        output = self.networks[redshift is not None](inputs.image, inputs.scalars)
        values, used = output * self._reweight, inputs.used
        # A source that has only ever dimmed is no supernova, whatever a network makes of it.
        if classes[values.argmax()] != OTHER and used.flux_njy[used.detected].max() <= 0:
            return Answer(name, self.version, Status.NO_POSITIVE_FLUX, None, 0, None)
        probabilities = dict(zip(classes, (values / values.sum()).tolist(), strict=True))
        return Answer(name, self.version, Status.CLASSIFIED, probabilities, len(used), redshift)


def _weight(card: Card, label: str, prior: Mapping[str, float]) -> float:
    """Bayes's rule: the user's prior over the one that the model was calibrated under."""
    if not prior:
        return 1.0
    value = {name.lower(): share for name, share in prior.items()}.get(label.lower())
    if value is None or not 0 < value < math.inf:
        raise FluxbrokerError(
            f"the prior needs a positive share for each of {', '.join(card.classes)}: "
            f"{label} has none"
        )
    return max(value / max(prior.values()), 1e-30) / card.prior[label]


class Classifier:
    """The model that was named, or else, for each light curve, the one for its survey."""

    def __init__(
        self,
        name: str | Path | None = None,
        engine: str = "compiled",
        prior: Mapping[str, float] = {},
    ) -> None:
        self._arguments = engine, dict(prior)
        self._named = name is not None
        self.default = Model(name or "lsst", engine, prior)
        self._ztf: Model | None = None
        known = {label.lower() for label in self.default.classes}
        if unknown := [label for label in prior if label.lower() not in known]:
            raise FluxbrokerError(f"the prior names {unknown[0]!r}, which is no class of the model")

    def model_for(self, curve: LightCurve) -> Model:
        """Judged by the bands, so that a table and a stream of the same points agree."""
        if self._named or set(curve.wavelength_aa.tolist()).isdisjoint(ZTF_AA):
            return self.default
        seen = curve.wavelength_aa[curve.detected] if curve.detected.any() else curve.wavelength_aa
        if 2 * sum(map(ZTF_AA.__contains__, seen.tolist())) <= len(seen):
            return self.default
        self._ztf = self._ztf or Model("ztf", *self._arguments)
        return self._ztf

    def classify(self, curve: LightCurve, redshift: float | None = None) -> Answer:
        return self.model_for(curve).classify(curve, redshift)

    def classify_all(
        self, questions: Sequence[Question], waiting: Callable[[], None] = lambda: None
    ) -> list[Answer]:
        models = [self.model_for(curve) for curve, _ in questions]
        answers = {
            model: iter(
                model.classify_all(
                    [q for q, m in zip(questions, models, strict=True) if m is model], waiting
                )
            )
            for model in set(models)
        }
        return [next(answers[model]) for model in models]
