import numpy as np

from broker.photometry.quality import blanked


def test_a_bad_pixel_spoils_only_a_blank_between_brighter_detections():
    mjd = np.array([0, 10, 12, 14, 16, 18, 20, 22, 60, 100, np.nan])
    flux = np.array([0, 90, 1, 80, 2, 70, 25, 50, 0, 60, 0.0])
    warned = np.array([1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1], bool)
    order = np.random.default_rng(0).permutation(len(mjd))
    found = blanked(warned[order], mjd[order], flux[order], np.full(len(mjd), 10.0))
    assert mjd[order][found].tolist() == [12]
