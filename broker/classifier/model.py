"""A model: a card and its networks. Training, `classify` and the consumer all answer through it."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_json

from broker.base import resources
from broker.base.arrays import Floats
from broker.base.errors import FluxbrokerError
from broker.base.release import RELEASE
from broker.classifier.answer import Answer, Status
from broker.classifier.card import Card
from broker.classifier.classes import CARD_FILE
from broker.classifier.extras import N_ESTIMATES
from broker.classifier.few_bands import discounted
from broker.classifier.inputs import Inputs, Prepared
from broker.classifier.live import LiveRecipe
from broker.classifier.network import Network
from broker.classifier.priors import output_weights, wanted_shares
from broker.classifier.provenance import Provenance, prior_text
from broker.classifier.questions import Question, Questions
from broker.classifier.reading import read_outputs
from broker.classifier.vetoes import Veto, veto_of
from broker.context.record import NO_CONTEXT, Context
from broker.gp.engines import load_engine
from broker.photometry.curve import LightCurve

# A curve that passes any cuts, with which a network is checked against its card.
PROBE = LightCurve.of(range(0, 40, 2), [5e3, 6e3] * 10, [1e4] * 20, [1e2] * 20, [True] * 20)


def shipped_models(home: Path = resources.MODELS) -> list[str]:
    return sorted(path.parent.name for path in home.glob(f"*/{CARD_FILE}"))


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
        self._reweight = output_weights(card, prior)
        self._prior_text = prior_text(wanted_shares(card, prior))
        files = {False: card.network, True: card.redshift_network}
        loaded = {
            file: _load_network(_path_of(file, folder, card))
            for file in set(files.values())
            if file
        }
        # By whether there is a redshift. A live model names one file for both.
        self.networks: dict[bool, Callable[[Floats, Floats], Floats]] = {}
        meaning = {"classes": card.classes, "recipe": card.recipe, "outputs": card.outputs}
        digest = hashlib.sha256(to_json(meaning))
        digest.update((self._reweight * card.few_bands_weight).tobytes())
        for has_redshift, file in files.items():
            if file is not None:
                if not _fits(loaded[file], card, has_redshift):
                    raise FluxbrokerError(f"{folder / file} does not match {CARD_FILE}")
                self.networks[has_redshift] = loaded[file]
                digest.update(loaded[file].flatbuffer)
        self.version = digest.hexdigest()[:12]  # a recipe lists its features, so it covers those
        # Models that share their networks share this too, whatever their priors.
        flatbuffers = b"".join(loaded[file].flatbuffer for file in sorted(loaded))
        embeddings = hashlib.sha256(flatbuffers).hexdigest()[:8]
        self._embedding_version = embeddings if card.embedding_size else None

    @property
    def classes(self) -> list[str]:
        return self.card.classes

    def provenance(self, catalogs: str) -> Provenance:
        """Of its answers for objects that were matched with those catalogues."""
        return Provenance(RELEASE, self.version, self._prior_text, catalogs)

    def prepare(self, curve: LightCurve, context: Context = NO_CONTEXT) -> Inputs | Status:
        return self.card.recipe.prepare(Questions.of([(curve, context)]), self._engine)[0]

    def classify(self, curve: LightCurve, context: Context = NO_CONTEXT) -> Answer:
        return self.classify_all([Question(curve, context)])[0]

    def classify_all(self, questions: Sequence[Question]) -> list[Answer]:
        return self.answer(Questions.of(questions))

    def answer(self, batch: Questions) -> list[Answer]:
        """Classify a batch. Its inputs are all held at once, at about 10 kB each."""
        if not (self.card.recipe.reads_redshift_errors and self.card.redshift_network):
            batch = replace(batch, contexts=list(map(self._within_its_reach, batch.contexts)))
        prepared = self.card.recipe.prepare(batch, self._engine)
        fields: list[dict[str, Any]] = [{"status": status} for status in prepared.statuses]
        if rows := prepared.rows.tolist():
            contexts = [batch.contexts[row] for row in rows]
            odds, extras = self._outputs(prepared, contexts)
            vetoes = self._vetoes(prepared, contexts)
            read = read_outputs(self.card, odds, extras, vetoes, prepared.used)
            for row, context, own in zip(rows, contexts, read, strict=True):
                if own["status"] is Status.CLASSIFIED:
                    own.update(redshift=context.redshift, embedding_version=self._embedding_version)
                fields[row] = own
        return [Answer(self.card.name, self.version, **own) for own in fields]

    def _within_its_reach(self, context: Context) -> Context:
        """Withhold a redshift that this model has not learnt to read."""
        if not self.card.recipe.reads_redshift_errors:
            context = context.for_models()
        return context if self.card.redshift_network else context.updated({"redshift": None})

    def _outputs(self, prepared: Prepared, contexts: Sequence[Context]) -> tuple[Floats, Floats]:
        """A row for each input of odds under the wanted prior, and one of what follows those."""
        n_odds = len(self._reweight)
        outputs = np.empty((len(contexts), _n_outputs(self.card)))
        networks = [self.networks[context.redshift is not None] for context in contexts]
        for network in set(networks):
            own = np.array([one is network for one in networks])
            outputs[own] = network(prepared.images[own], prepared.scalars[own])
        odds = outputs[:, :n_odds]
        if self.card.few_bands_weight < 1:
            odds = discounted(odds, self.card, prepared.used)
        return odds * self._reweight, outputs[:, n_odds:]

    def _vetoes(self, prepared: Prepared, contexts: Sequence[Context]) -> list[Veto | None]:
        if not isinstance(self.card.recipe, LiveRecipe):  # the paper's are for known supernovae
            return [None] * len(contexts)
        return list(map(veto_of, contexts, prepared.used))


def _n_outputs(card: Card) -> int:
    n_extras = N_ESTIMATES + card.embedding_size if card.embedding_size else 0
    return len(card.output_shares) + n_extras


def _path_of(file: str, folder: Path, card: Card) -> Path:
    """A shared network is in the model's own folder, in its holder's beside that, or shipped."""
    if (shared := card.shared_network) is None:
        return folder / file
    for home in (folder, folder.resolve().parent / shared.model, resources.MODELS / shared.model):
        path = home / file
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == shared.sha256:
            return path
    raise FluxbrokerError(
        f"{folder} was made for another network than this release's {shared.model}: "
        f"copy {file} into it from the {shared.model} that came with it"
    )


def _load_network(path: Path) -> Network:
    try:
        return Network(path.read_bytes())
    except (OSError, ValueError, RuntimeError, KeyError) as error:
        raise FluxbrokerError(f"cannot load the network {path}: {error}") from None


def _fits(network: Network, card: Card, has_redshift: bool) -> bool:
    context = Context(redshift=0.1 if has_redshift else None)
    probe = card.recipe.prepare(Questions.of([(PROBE, context)]))
    return (
        network.image_shape == probe.images.shape[1:]
        and network.n_scalars == probe.scalars.shape[1]
        and network.n_outputs == _n_outputs(card)
    )
