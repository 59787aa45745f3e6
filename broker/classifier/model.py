"""A model: a card and its networks. Training, `classify` and the consumer all answer through it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from broker import resources
from broker.classifier.card import CARD_FILE, Card
from broker.classifier.inputs import Inputs, Status
from broker.classifier.network import Network
from broker.errors import FluxbrokerError
from broker.gp.engines import load_engine
from broker.photometry.curve import LightCurve
from broker.photometry.units import usable_redshift


@dataclass(frozen=True)
class Answer:
    model: str
    model_version: str
    status: Status
    probabilities: dict[str, float] | None  # None unless classified
    n_points_used: int
    redshift: float | None  # the one that the network was given

    @property
    def top_class(self) -> str | None:
        odds = self.probabilities
        return max(odds, key=odds.__getitem__) if odds else None

    @property
    def top_probability(self) -> float | None:
        return max(self.probabilities.values()) if self.probabilities else None


def shipped_models() -> list[str]:
    return sorted(path.parent.name for path in resources.MODELS.glob(f"*/{CARD_FILE}"))


def model_folder(name: str | Path) -> Path:
    """A shipped model's folder by name, or else the folder of that name."""
    if isinstance(name, str) and name.lower() in shipped_models():
        return resources.MODELS / name.lower()
    if not Path(name).is_dir():
        raise FluxbrokerError(
            f"no model {str(name)!r}: give a model's folder, or one of {', '.join(shipped_models())}"
        )
    return Path(name)


class Model:
    """Loads only JSON and LiteRT flatbuffers, so a model's files can run no code."""

    def __init__(self, name: str | Path, engine: str = "compiled") -> None:
        folder = model_folder(name)
        self.card = card = Card.read(folder)
        self._engine = load_engine(engine)
        self._networks: dict[str, Network] = {}
        digest = hashlib.sha256(card.model_dump_json(include={"classes", "recipe"}).encode())
        for file in filter(None, (card.network, card.redshift_network)):
            try:
                flatbuffer = (folder / file).read_bytes()
                network = Network(flatbuffer)
            except (OSError, ValueError, RuntimeError, KeyError) as error:
                raise FluxbrokerError(f"cannot load the network {folder / file}: {error}") from None
            grid = card.recipe.grid
            expected = (grid.n_days, grid.n_wavelengths, len(card.classes))
            if (*network.image_shape[:2], network.n_classes) != expected:
                raise FluxbrokerError(f"{folder / file} does not match {CARD_FILE}")
            digest.update(flatbuffer)
            self._networks[file] = network
        self.version = digest.hexdigest()[:12]

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    def prepare(self, curve: LightCurve, redshift: float | None = None) -> Inputs | Status:
        return self.card.recipe.prepare(curve, redshift, self._engine)

    def classify(self, curve: LightCurve, redshift: float | None = None) -> Answer:
        card = self.card
        redshift = usable_redshift(redshift) if card.redshift_network else None
        inputs = self.prepare(curve, redshift)
        if isinstance(inputs, Status):
            return Answer(card.name, self.version, inputs, None, 0, None)
        file = card.redshift_network if redshift and card.redshift_network else card.network
        values = self._networks[file](inputs.image, inputs.scalars)
        probabilities = dict(zip(card.classes, values.tolist(), strict=True))
        return Answer(
            card.name, self.version, Status.CLASSIFIED, probabilities, len(inputs.used), redshift
        )
