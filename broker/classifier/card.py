"""A model's `model.json`: all that is needed to use its networks, and where they came from."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, ValidationError, model_validator

from broker.base.errors import FluxbrokerError, explain
from broker.classifier.classes import CARD_FILE, OTHER, default_tree
from broker.classifier.live import LiveRecipe
from broker.classifier.paper import PaperRecipe
from broker.classifier.tree import Kind, Name, Tree

MAX_PIXELS = 100_000

FileName = Annotated[str, StringConstraints(pattern=r"^[\w-]+\.tflite$")]


class SharedNetwork(BaseModel, frozen=True):
    """The model that holds this one's network. The hash keeps a retrained one from standing in."""

    model: Literal["lsst"]
    sha256: str


class Stage(BaseModel, frozen=True):
    """One spell of training that a model's weights went through."""

    name: str
    release: str
    command: str | None  # with a placeholder for each path; None if no command of ours did it
    data: dict[str, int]  # how many objects of each set it learnt from, and how many examples
    seed: int
    device: str
    start: str | None  # an earlier stage, or a file of weights with its hash; None for random ones
    schedule: dict[str, Any]
    note: str | None = None


class _Treeless(BaseModel):
    """What formats 1 and 2 say of their classes. An output that is no class is part of `other`."""

    classes: list[Name]
    outputs: dict[Name, float] | None = None

    def tree(self) -> Tree:
        known = default_tree()
        finer = (name for name in self.outputs or () if name not in self.classes)
        kinds = tuple(known.nodes.get(name, Kind(name=name)) for name in finer)
        return Tree(
            classes=tuple(
                one.model_copy(update={"kinds": kinds}) if one.name == OTHER else one
                for one in known.for_labels(self.classes).classes
            )
        )


class Card(BaseModel, frozen=True):
    format: Literal[3] = 3
    name: Name
    description: str
    tree: Tree
    prior: dict[str, float]  # the mix of classes that the probabilities assume
    recipe: Annotated[PaperRecipe | LiveRecipe, Field(discriminator="kind")]
    network: FileName
    redshift_network: FileName | None = None  # used instead, for objects with a redshift
    shared_network: SharedNetwork | None = None
    # The network's probabilities, with the mix that it assumes, if they are not just the classes.
    # One that is named for a class is the part of that class which is none of its kinds.
    outputs: dict[Name, float] | None = None
    # If not 0, the probabilities are followed by `Extras`, with an embedding of this length.
    embedding_size: Annotated[int, Field(ge=0)] = 0
    # Only the card of 0.3.0's `lsst` has another value: see `few_bands.py`.
    few_bands_weight: Annotated[float, Field(gt=0, le=1)] = 1.0
    # A shipped model with this answers by default for data that is no deeper, at 5σ in AB.
    default_to_magnitude: float | None = None
    data: dict[str, Any]
    training: dict[str, Any]
    stages: list[Stage] = []  # oldest first; cards from before 0.4.0 have none
    seed: int
    scores: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _in_this_format(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("format") in (1, 2):
            return fields | {"format": 3, "tree": _Treeless.model_validate(fields).tree()}
        return fields

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sorted(self.prior) != sorted(self.classes) or not all(
            0 < share <= 1 for share in self.prior.values()
        ):
            raise ValueError("the prior needs one positive share for each class")
        shares, tree = self.output_shares, self.tree
        needed = {*tree.kind_names, *(one.name for one in tree.classes if not one.kinds)}
        if not needed <= set(shares) <= set(tree.nodes) or not all(
            0 < share <= 1 for share in shares.values()
        ):
            raise ValueError("the outputs need a positive share for each class and kind")
        if not 0 < self.recipe.n_pixels <= MAX_PIXELS:
            raise ValueError(f"the heatmap must have 1 to {MAX_PIXELS:,} pixels")
        return self

    @property
    def classes(self) -> list[str]:
        return self.tree.class_names

    @property
    def output_shares(self) -> dict[str, float]:
        """In the network's order."""
        return self.outputs or {name: self.prior[name] for name in self.classes}

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / CARD_FILE
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise FluxbrokerError(f"cannot read {path}: {error.strerror}") from None
        except ValidationError as error:
            raise FluxbrokerError(f"{path} is not a model card: {explain(error)}") from None

    def write(self, folder: Path) -> None:
        (folder / CARD_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")
