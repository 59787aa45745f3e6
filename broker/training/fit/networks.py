"""The networks. Each takes an image and a row of scalars, and gives logits."""

from typing import Any

from broker.training.fit.runtime import keras

layers = keras.layers
KerasModel = Any

PAPER_FILTERS = (8, 16, 64)
PAPER_UNITS = (128, 64)


def paper_blocks(image_shape: tuple[int, ...]) -> KerasModel:
    """§4.1. Pooling comes before normalising, which halves the cost of training."""
    x = image = keras.Input(image_shape)
    for filters, kernel in zip(PAPER_FILTERS, ((5, 1), (3, 3), (3, 3)), strict=True):
        x = layers.MaxPool2D(2)(layers.Conv2D(filters, kernel, use_bias=False)(x))
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    return keras.Model(image, layers.Flatten()(x))


def paper_head(n_features: int, n_scalars: int, n_classes: int) -> KerasModel:
    """§4.1's dense layers, with §6.6's redshift appended to the features."""
    features, scalars = keras.Input((n_features,)), keras.Input((n_scalars,))
    # Appended as it is, one number among 832 takes thousands of epochs to be noticed.
    x = layers.Concatenate()([features, scalars * 10.0]) if n_scalars else features
    x = layers.Dropout(0.5)(layers.Dense(PAPER_UNITS[0], "relu")(x))
    x = layers.Dense(PAPER_UNITS[1], "relu", kernel_regularizer=keras.regularizers.L2(0.01))(x)
    logits = layers.Dense(n_classes)(layers.Dropout(0.5)(x))
    return keras.Model([features, scalars], logits)


def stacked(blocks: KerasModel, head: KerasModel) -> KerasModel:
    image, scalars = keras.Input(blocks.input_shape[1:]), keras.Input(head.input_shape[1][1:])
    return keras.Model([image, scalars], head([blocks(image), scalars]))


def live_network(image_shape: tuple[int, ...], n_scalars: int, n_classes: int) -> KerasModel:
    """Each filter spans all wavelengths, so it can read a colour at a known redshift."""
    image, scalars = keras.Input(image_shape), keras.Input((n_scalars,))
    he = {"kernel_initializer": "he_normal"}
    context = layers.Dense(64, "relu", **he)(scalars)
    x = layers.Reshape((image_shape[0], -1))(image)
    x = layers.Conv1D(48, 3, padding="same", **he)(x)
    x = layers.ReLU()(x + layers.Reshape((1, 48))(layers.Dense(48)(context)))
    for filters, stride in ((64, 2), (64, 1), (96, 2), (96, 2)):
        x = layers.Conv1D(filters, 3, stride, "same", activation="relu", **he)(x)
    x = layers.Concatenate()([layers.Dropout(0.1)(layers.Flatten()(x)), context])
    x = layers.Dropout(0.2)(layers.Dense(192, "relu", **he)(x))
    x = layers.Dense(128, "relu", **he)(x)
    return keras.Model([image, scalars], layers.Dense(n_classes)(x))


def freeze_convolutions(network: KerasModel, *, frozen: bool) -> None:
    for layer in network.layers:
        if isinstance(layer, layers.Conv1D):
            layer.trainable = not frozen
