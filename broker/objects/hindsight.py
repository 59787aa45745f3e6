"""What became of the objects that a site answered on their first night. It needs no spectra."""

from typing import NamedTuple

WAIT_DAYS = 15.0  # after the first detection, for the object to come back and show what it is
SUPERNOVA_FROM = 0.5  # the probability from which an object counts as called a supernova
PROBABILITY_EDGES = (0.0, 0.1, SUPERNOVA_FROM, 0.7, 0.9, 1.0)


class Hindsight(NamedTuple):
    """The objects to which one model gave about the same probability of a supernova."""

    survey: str
    model: str  # with its version
    bin: int  # counted from 1, between `PROBABILITY_EDGES`
    n_objects: int
    claimed: float  # their mean probability, by the last answer of their first night
    n_supernovae: int  # that came back on a later night, and are now called a supernova
    n_gone: int  # that never came back
