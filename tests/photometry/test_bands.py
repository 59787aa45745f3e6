from broker.photometry.bands import band_name, wavelength_of


def test_a_band_outside_the_table_goes_by_its_wavelength():
    assert band_name(wavelength_of("16500 Å")) == "16500A"
