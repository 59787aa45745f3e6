"""The kinds of survey in which examples are placed, and where each class's objects come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from numpy.random import Generator

from broker.classifier.classes import ARTEFACT
from broker.context.record import AGN, STAR
from broker.photometry.curve import LightCurve
from broker.training.augment import histories
from broker.training.augment.cadences import Cadences
from broker.training.augment.chance import choose
from broker.training.augment.population import RUBINS_FINDING, USUAL_FINDING, Finding, Population
from broker.training.augment.simulate import Placed
from broker.training.kinds import ASTEROID, CV, IA_SUBTYPES, IIN, KILONOVA, STRANGE, TDE


class Origins(NamedTuple):
    """Shares of an example's origins. The rest is PLAsTiCC's objects, moved to the survey."""

    own: float  # objects that this survey saw
    real: float  # real objects of other surveys, moved to this one, and invented ones
    elasticc: float = 0.0


@dataclass(frozen=True, eq=False)
class Setting:
    share: float
    cadence: Callable[[Cadences, Generator], LightCurve]
    own: Callable[[Population, str, Generator], Placed | None]
    history: Callable[[LightCurve, bool, Generator], LightCurve]  # the flag keeps it whole
    origins: Origins
    origins_by_class: dict[str, Origins]  # where there are too few objects for the usual shares
    error_floor: tuple[float, float]
    usual_redshift: float
    # Each of these is a share of the examples.
    detections_only: float
    with_photo_z: float
    with_position: float
    in_the_plane: float  # of the Milky Way's objects; the others lie where galaxies are seen
    one_season: float = 0.25  # of the transients
    with_packet: float = 0.0
    with_host_table: float = 0.1  # the nearest source alone, for those that have no packet
    with_template: float = 0.04  # and what else Rubin's packets say
    in_few_bands: float = 0.0  # one or two of those that the survey has
    finding: Finding = USUAL_FINDING
    # How often a kind is drawn here, against the others, where depth truly changes the mix.
    abundance: dict[str, float] = field(default_factory=dict)


# A deeper survey finds more supernovae, but a dwarf nova of magnitude 22 would be 30 kpc away.
_PAST_THE_MILKY_WAY = {CV: 0.1}
_INVENTED = Origins(own=0.0, real=1.0)
_ONLY_INVENTED = (CV, ARTEFACT, STRANGE, ASTEROID)
_ZTF = Setting(
    share=0.35,
    cadence=Cadences.ztf,
    own=Population.from_ztf,
    history=histories.ztf_history,
    origins=Origins(own=0.65, real=0.27),
    origins_by_class={
        **dict.fromkeys(IA_SUBTYPES, Origins(own=0.2, real=0.15)),
        "SLSN-I": Origins(own=0.45, real=0.35),
        IIN: Origins(own=0.55, real=0.45),
        STAR: Origins(own=0.6, real=0.3),
        CV: Origins(own=0.35, real=0.65),
        AGN: Origins(own=0.25, real=0.55),
        TDE: Origins(own=0.45, real=0.4),
        ARTEFACT: Origins(own=0.1, real=0.9),
        KILONOVA: Origins(own=0.0, real=0.85),
        STRANGE: _INVENTED,
        ASTEROID: Origins(own=0.3, real=0.7),
    },
    error_floor=(0.02, 0.07),
    usual_redshift=0.06,
    detections_only=0.33,
    with_photo_z=0.12,
    with_position=0.8,
    in_the_plane=0.9,
    one_season=0.0,  # its packets already leave out the times far from a detection
    with_packet=0.45,
    with_host_table=0.4,
)
_LSST = Setting(
    share=0.3,
    cadence=Cadences.lsst,
    own=Population.from_plasticc,
    history=histories.lsst_history,
    origins=Origins(own=0.55, real=0.35),
    origins_by_class={
        **dict.fromkeys(IA_SUBTYPES, Origins(own=0.7, real=0.12)),
        "Ia": Origins(own=0.4, real=0.35, elasticc=0.2),
        "II": Origins(own=0.4, real=0.38, elasticc=0.17),
        IIN: Origins(own=0.0, real=0.72, elasticc=0.28),
        "Ibc": Origins(own=0.5, real=0.38, elasticc=0.04),
        STAR: Origins(own=0.65, real=0.25),
        KILONOVA: Origins(own=0.3, real=0.6),
        **dict.fromkeys(_ONLY_INVENTED, _INVENTED),
    },
    error_floor=(0.0, 0.03),
    usual_redshift=0.3,
    detections_only=0.18,
    with_photo_z=0.35,
    with_position=0.5,
    in_the_plane=0.55,
    with_template=0.4,
    in_few_bands=0.22,
    abundance=_PAST_THE_MILKY_WAY,
)
_GRIZ = Setting(
    share=0.13,
    cadence=Cadences.griz,
    own=Population.from_griz,
    history=histories.griz_history,
    origins=Origins(own=0.45, real=0.45),
    origins_by_class={
        **dict.fromkeys(IA_SUBTYPES, Origins(own=0.0, real=0.2)),
        "II": Origins(own=0.35, real=0.55),
        IIN: Origins(own=0.15, real=0.85),
        "SLSN-I": Origins(own=0.1, real=0.65),
        TDE: Origins(own=0.0, real=0.55),
        "Ibc": Origins(own=0.25, real=0.55),
        AGN: Origins(own=0.6, real=0.3),
        KILONOVA: Origins(own=0.0, real=0.85),
        **dict.fromkeys(_ONLY_INVENTED, _INVENTED),
    },
    error_floor=(0.0, 0.04),
    usual_redshift=0.2,
    detections_only=0.27,
    with_photo_z=0.15,
    with_position=0.75,
    in_the_plane=0.4,
    one_season=0.15,
    in_few_bands=0.1,
    abundance=_PAST_THE_MILKY_WAY | {STAR: 0.5},  # their fields avoid the stars
)
# Rubin as it has observed so far: a few nights in one or two bands, and gaps of months.
_RUBIN = Setting(
    share=0.19,
    cadence=Cadences.rubin,
    own=Population.from_plasticc,
    history=histories.rubin_history,
    origins=Origins(own=0.0, real=0.82),
    origins_by_class={
        **dict.fromkeys(IA_SUBTYPES, Origins(own=0.0, real=0.3)),
        **dict.fromkeys((*_ONLY_INVENTED, IIN), _INVENTED),
    },
    error_floor=(0.0, 0.025),
    usual_redshift=0.25,
    detections_only=0.45,
    with_photo_z=0.2,
    with_position=0.6,
    in_the_plane=0.3,
    one_season=0.0,
    with_template=0.8,
    finding=RUBINS_FINDING,
    abundance={CV: 0.2},  # its early fields reach into the plane
)
# Bright transients in ZTF's and ATLAS's forced photometry, which Swift may have followed too.
FOLLOWED = Setting(
    share=0.09,
    cadence=Cadences.followed,
    own=Population.from_followed,
    history=histories.followed_history,
    origins=Origins(own=0.0, real=0.85),
    origins_by_class={
        **dict.fromkeys(("Ia", "II"), Origins(own=0.35, real=0.62)),
        **dict.fromkeys(("Ibc", "SLSN-I", TDE), Origins(own=0.2, real=0.75)),
        **dict.fromkeys(IA_SUBTYPES, Origins(own=0.0, real=0.4)),
        IIN: Origins(own=0.2, real=0.8),
        **dict.fromkeys(_ONLY_INVENTED, _INVENTED),
    },
    error_floor=(0.0, 0.04),
    usual_redshift=0.04,
    detections_only=0.12,
    with_photo_z=0.12,
    with_position=0.8,
    in_the_plane=0.7,
    one_season=0.05,
    finding=Finding(late=0.12, at_any_distance=0.45),
)
SETTINGS = (_ZTF, _LSST, _RUBIN, _GRIZ, FOLLOWED)


def setting_for(label: str, settings: Sequence[Setting], rng: Generator) -> Setting:
    return choose({own: own.share * own.abundance.get(label, 1.0) for own in settings}, rng)
