"""Which of the catalogues' types exclude a supernova, and which cannot be its host.

A wrong match loses a supernova, so a type counts only if it is listed here. Catalogues of
variables also hold supernovae, novae, untyped transients and the galaxies that they were in.
"""

import re

from broker.context.record import AGN, STAR

# VSX's and GCVS's types. M, and plain SR and L, are missing on purpose: automatic searches give
# them to anything slow, and VSX has spectroscopic supernovae as SR and as M.
_VSX_STAR = re.compile(
    r"E|E[ABCDPW]|ESD|ELL|HB|R|BY|RS|ROT|FKCOM|ACVO?|SXARI"  # binaries and spotted stars
    r"|RR(AB|C|D)?|A?CEP|DCEPS?(-F[OU])?|CW[AB]?|RV[AB]?|AHB1"  # the instability strip
    r"|DSCTC?|HADS|SXPHE|GDOR|BCEPS?|SPB|ACYG|ZZ[ABO]?|PULS"
    r"|SR[ABCDS]|L[BC]|RCB|DYPER|BE|GCAS|WR"
    r"|[CW]?TTS|YSO|IN[ABST]*|UXOR|FUOR|EXOR|UVN?"  # young and flaring stars
    r"|UG(SS|SU|WZ|Z|ER)?|NL|AM|DQ|IBWD|ZAND|[HL]MXB"  # accreting stars
)
_VSX_AGN = re.compile(r"AGN|BLLAC|QSO")

# SIMBAD's types, under their old, long and short names. Candidates and bare "Star" don't count:
# SIMBAD gives that to compact galaxies and to knots in spiral arms.
_SIMBAD_STARS = """
    RRLyr RRLyrae RR* Cepheid Ce* ClassicalCep deltaCep cC* Type2Cep PulsV*WVir WV* RVTauV*
    PulsV*RVTau RV* delSctV* PulsV*delSct dS* gammaDorV* gammaDor gD* bCepV* PulsV*bCep bC* SXPheV*
    PulsV* Pu* Mira Mi* LongPeriodV* LPV* LP* C* S* AGB* AB* OH/IR OH/IR* RCrBV*
    EclBin EB* EB*Algol EB*betLyr EB*WUMa EllipVar El* RotV* Ro* RSCVn RSCVnV* RS* BYDra BYDraV* BY*
    CataclyV* CV* DwarfNova Nova-like AMHer DQHer Symbiotic* Sy* LMXB HMXB LowMassXBin HighMassXBin
    YSO YoungStellarObj Y*O TTau* TTauri* TT* Orion_V* OrionV* Or* Ae* Be* Flare*
    WhiteDwarf WD* HotSubdwarf HS* HighPM* PM*
"""
# Seyfert 2 galaxies, LINERs and bare "AGN" don't count: they hardly vary, and do host supernovae.
_SIMBAD_AGN = "QSO Blazar Bla BLLac BLL Seyfert_1 Seyfert1 Sy1"
_SIMBAD = dict.fromkeys(_SIMBAD_STARS.split(), STAR) | dict.fromkeys(_SIMBAD_AGN.split(), AGN)

# In a user's own list of stars or AGN, every type counts but these.
MAY_BE_SUPERNOVA = r"(?i)(SN|SLSN|.*supernova|.*transient).*|(N[ABCR]?|VAR|MISC|GAL|SR|M|L):?"

# In a list of galaxies, every type counts but these: NED's and SIMBAD's names, and plain words.
_NO_GALAXIES = """
    GClstr GGroup GPair GTrpl QGroup ClG GrG CGG PaG SCG ClusterG GroupG Compact_Gr_G PairG
    cluster group pair
    PofG PoG PartofG HII HIIReg knot GlC GlobCluster Cl* OpC PN SNR Neb RfN MCld
    QSO Q_Lens quasar AbLS EmLS ALS SN supernova Nova GRB star Psr
"""
# NED's types of stars have an asterisk, and those of the Milky Way's objects start with "!".
NO_GALAXY = re.compile(rf"(?i){'|'.join(map(re.escape, _NO_GALAXIES.split()))}|!.*|[A-Z]*\*+[A-Z]*")
# Milliquas's quasars, Seyfert 1 galaxies, BL Lacs and lensed images, by a type's first letter.
# Its candidates and narrow-line AGN don't count.
MILLIQUAS_AGN = ("Q", "A", "B", "L")


def kind_in_vsx(variability_type: str) -> str | None:
    """A colon marks a doubt, `|` parts alternatives, and `/`, `+` or `(` start a detail."""
    if ":" in variability_type:
        return None
    options = [re.split(r"[/+(]", option)[0] for option in variability_type.strip().split("|")]
    for kind, pattern in ((STAR, _VSX_STAR), (AGN, _VSX_AGN)):
        if all(map(pattern.fullmatch, options)):
            return kind
    return None


def kind_in_simbad(object_type: str) -> str | None:
    return _SIMBAD.get(object_type)
