"""How redshift dims a source."""


def dimming(redshift: float) -> float:
    """d_L² / (1 + z), which divides a spectral flux density, in units of the Hubble distance².

    The comoving distance is a rational fit, good to 1.5% up to z = 3 for flat ΛCDM with Ω_m = 0.3.
    """
    comoving = redshift / (1 + 0.27 * redshift + 0.025 * redshift**2)
    return comoving**2 * (1 + redshift)
