"""An exported network, run on LiteRT."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from broker.base.arrays import Floats
from broker.base.logs import without_stderr


class Network:
    """Runs one input at a time, so an answer cannot depend on what else is in a batch."""

    def __init__(self, flatbuffer: bytes) -> None:
        self.flatbuffer = flatbuffer
        with without_stderr():  # LiteRT announces its CPU delegate, and has no switch for that
            self._interpreter = Interpreter(model_content=flatbuffer, num_threads=1)
            self._interpreter.allocate_tensors()
        inputs = {len(i["shape"]): i for i in self._interpreter.get_input_details()}
        output = self._interpreter.get_output_details()[0]
        self._image, self._scalars, self._output = inputs[4], inputs.get(2), output["index"]
        self.image_shape = tuple(int(n) for n in self._image["shape"][1:])
        self.n_scalars = int(self._scalars["shape"][1]) if self._scalars else 0
        self.n_classes = int(output["shape"][1])

    def __call__(self, image: Floats, scalars: Floats) -> Floats:
        self._interpreter.set_tensor(self._image["index"], image[None])
        if self._scalars and self.n_scalars:
            self._interpreter.set_tensor(self._scalars["index"], scalars[None])
        self._interpreter.invoke()
        return np.asarray(self._interpreter.get_tensor(self._output)[0], dtype=np.float64)
