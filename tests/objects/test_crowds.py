import numpy as np

from broker.objects.crowds import AT_MAGNITUDE, SUPERNOVAE_PER_SQUARE_DEGREE, Candidates, crowd_size


def sizes_of(ra, dec, magnitude):
    candidates = Candidates(*np.broadcast_arrays(*map(np.asarray, (ra, dec, magnitude))))
    return [crowd_size(candidates, own) for own in range(len(candidates.ra))]


def test_the_true_supernovae_of_a_deep_visit_make_no_crowds():
    """A first visit of ten square degrees finds all that are there, down to magnitude 24.5."""
    rng, sizes = np.random.default_rng(0), []
    count = round(10 * SUPERNOVAE_PER_SQUARE_DEGREE * 10 ** (0.6 * (24.5 - AT_MAGNITUDE)))
    for _ in range(25):
        ra, dec = rng.uniform(0, 10**0.5, (2, count))
        sizes += sizes_of(ra, dec, 24.5 + np.log10(rng.uniform(size=count)) / 0.6)
    assert np.mean([size is not None for size in sizes]) < 0.003


def test_a_patch_of_junk_is_a_crowd_but_a_bright_supernova_in_it_is_not():
    ra, dec = np.random.default_rng(0).uniform(0, 0.05, (2, 10))
    assert sizes_of(ra - 0.02, dec, [21.0] * 9 + [17.0]) == [10] * 9 + [None]


def test_the_images_of_a_lensed_supernova_are_no_crowd():
    assert sizes_of([10, 10, 10], np.array([0, 2, 4]) / 3600, 19.0) == [None] * 3
