"""The networks. Each takes an image and a row of scalars, and gives logits."""

from collections.abc import Sequence
from typing import Any

from broker.training.fit import estimates
from broker.training.fit.runtime import keras
from broker.training.fit.schedule import LAST_LAYER

layers = keras.layers
KerasModel = Any

# Our copy of the paper lacks its table of layers. These have 529,251 trainable parameters for three
# classes, against its 536,003.
PAPER_FILTERS = (8, 16, 64)
PAPER_KERNELS = ((5, 1), (3, 3), (3, 3))
PAPER_UNITS = (176, 64)

FEATURES_LAYER = "features_layer"  # the one that reads the scalars of a live network


def _inputs(image_shape: Sequence[int], n_scalars: int) -> list[Any]:
    """They are named for the columns of a `Batch`."""
    return [keras.Input(image_shape, name="images"), keras.Input((n_scalars,), name="scalars")]


def paper_blocks(image_shape: tuple[int, ...]) -> KerasModel:
    """The convolutional blocks of §4.1. Pooling comes first, which saves a quarter of the time."""
    x = image = keras.Input(image_shape)
    for filters, kernel in zip(PAPER_FILTERS, PAPER_KERNELS, strict=True):
        x = layers.MaxPool2D(2)(layers.Conv2D(filters, kernel, padding="same")(x))
        x = layers.BatchNormalization(momentum=0.9)(layers.ReLU()(x))
    return keras.Model(image, layers.Flatten()(x))


def paper_head(n_features: int, n_scalars: int, n_classes: int) -> KerasModel:
    """§4.1's dense layers, with §6.6's redshift appended to the features."""
    features, scalars = _inputs((n_features,), n_scalars)
    # Appended as it is, one number among 2,880 goes unnoticed.
    x = layers.Concatenate()([features, scalars * 10.0]) if n_scalars else features
    x = layers.Dropout(0.5)(layers.Dense(PAPER_UNITS[0], "relu")(x))
    x = layers.Dense(PAPER_UNITS[1], "relu", kernel_regularizer=keras.regularizers.L2(0.01))(x)
    logits = layers.Dense(n_classes)(layers.Dropout(0.5)(x))
    return keras.Model([features, scalars], logits)


def stacked(blocks: KerasModel, head: KerasModel) -> KerasModel:
    image, scalars = _inputs(blocks.input_shape[1:], head.input_shape[1][1])
    return keras.Model([image, scalars], head([blocks(image), scalars]))


def _convolution(
    filters: int, width: int = 3, stride: int = 1, activation: str | None = "relu"
) -> Any:
    return layers.Conv1D(
        filters, width, stride, "same", activation=activation, kernel_initializer="he_normal"
    )


def _dense(units: int, name: str | None = None) -> Any:
    return layers.Dense(units, "relu", kernel_initializer="he_normal", name=name)


def live_network(
    image_shape: tuple[int, ...], n_scalars: int, n_outputs: int, features: Sequence[str] = ()
) -> KerasModel:
    """Each filter spans all wavelengths, and the scalars scale and shift the first ones.

    So it can read a colour at a known redshift. Given the scalars' names, it also estimates one.
    """
    image, scalars = _inputs(image_shape, n_scalars)
    facts = _dense(128)(_dense(192, FEATURES_LAYER)(scalars))
    gain = layers.Dense(48, kernel_initializer="zeros", bias_initializer="ones")(facts)
    shift = layers.Dense(48)(facts)
    x = layers.Reshape((image_shape[0], -1))(image)
    x = _convolution(48, width=4, stride=2, activation=None)(x)
    x = layers.ReLU()(x * layers.Reshape((1, 48))(gain) + layers.Reshape((1, 48))(shift))
    x = _convolution(80, stride=2)(_convolution(64)(x))
    x = x + layers.Conv1D(80, 3, padding="same", activation="relu")(x)
    x = _convolution(96, stride=2)(x)
    x = layers.Concatenate()([layers.Dropout(0.1)(layers.Flatten()(x)), facts])
    x = _dense(128)(layers.Dropout(0.1)(_dense(192)(x)))
    if not features:
        return keras.Model([image, scalars], layers.Dense(n_outputs, name=LAST_LAYER)(x))
    terms = layers.Dense(n_outputs + len(estimates.TERMS), name=LAST_LAYER)(x)
    return keras.Model([image, scalars], estimates.with_redshift(terms, scalars, features))


def freeze_convolutions(network: KerasModel, *, frozen: bool) -> None:
    for layer in network.layers:
        if isinstance(layer, layers.Conv1D):
            layer.trainable = not frozen
