"""A column that changes what the data means is understood, or the table is refused."""

import io

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table

import broker

CASES = {
    "rubin-tap-export": ("as_downloaded", "time_renamed_no_id"),
    "ysepz-download": ("input",),
    "ztf-dr2-flags": ("input",),
    "mag-error-units": ("input",),
}
POINT = ["mjd", "band", "flux", "flux_err", "detected"]


def read(text, tmp_path, **options):
    (tmp_path / "sn.txt").write_text(text, encoding="utf-8")
    return broker.read(tmp_path / "sn.txt", **options)


def frame(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(("case", "given"), [(c, g) for c, all in CASES.items() for g in all])
def test_a_case_has_the_sound_points_of_its_control(data, case, given):
    found, control = (broker.read(data / "cases" / case / name) for name in (given, "control"))
    assert not control.flagged.any()
    sound = found[~found.flagged].reset_index(drop=True)
    pd.testing.assert_frame_equal(sound[POINT], control[POINT])


def test_rubins_standard_query_gives_the_difference_and_the_position(data):
    path = data / "cases/rubin-tap-export/as_downloaded/PSc000038.csv"
    raw, table = pd.read_csv(path), broker.read(path)
    assert sorted(table.flux) == sorted(raw.psfDiffFlux)
    assert table.loc[0, ["object_id", "ra", "dec"]].tolist() == [
        "611255759837070000",
        35.095663,
        -4.672508,
    ]


def test_ysepzs_header_is_read(data):
    table = broker.read(data / "cases/ysepz-download/input/ZTF18acbuemc_data.snana.txt")
    facts = table.loc[0, ["object_id", "ra", "dec", "redshift", "mwebv"]].tolist()
    assert facts == ["ZTF18acbuemc", 18.68625, 4.107028, 0.043, 0.03]
    assert table.flagged.sum() == 3


def test_ysepzs_rows_have_their_own_system_and_instrument(tmp_path):
    head = "# NAME: 2020abc\nVARLIST: MJD FLT FLUXCAL FLUXCALERR MAGSYS INSTRUMENT DQ\n"
    rows = [
        "U 100 1 AB X None",
        "U 100 1 Vega X None",
        "U 100 1 None UVOT None",
        "w 100 1 AB GPC1 Low,Bad",
    ]
    table = read(head + "".join(f"OBS: 6000{i} {row}\n" for i, row in enumerate(rows)), tmp_path)
    np.testing.assert_allclose(table.mag, [22.5, 22.5 + 0.79, 22.5 + 1.02, 22.5])
    assert table.band.tolist() == ["bessellux", "bessellux", "uvot::u", "ps1::w"]
    assert table.flagged.tolist() == [False, False, False, True]
    assert set(table.object_id) == {"2020abc"}


def test_a_comment_in_snanas_own_header_is_no_fact(tmp_path):
    text = "SNID: 1\n# REDSHIFT_FINAL: 0.3\nVARLIST: MJD FLT FLUXCAL FLUXCALERR\nOBS: 60000 g 9 1"
    assert "redshift" not in read(text, tmp_path)


LAYOUTS = {
    "plain": "mjd,band,mag,mag_err\n60000,g,20,.1\n60001,g,20,.1",
    "by band": "mjd,g,g_err\n60000,20,.1\n60001,20,.1",
    "PLAsTiCC": "mjd,passband,flux,flux_err\n60000,1,90,2\n60001,1,90,2",
    "ATLAS": "MJD,uJy,duJy,F\n60000,90,2,o\n60001,90,2,o",
    "ZTF's alerts": "mjd,fid,magpsf,sigmapsf,tooflag\n60000,1,20,.1,1\n60001,1,20,.1,1",
    "ZTF's service": "jd,filter,forcediffimflux,forcediffimfluxunc,zpdiff\n"
    "2460000.5,ZTF_g,90,2,26\n2460001.5,ZTF_g,90,2,26",
    "Rubin": "midpointMjdTai,band,psfFlux,psfFluxErr,shape_flag\n60000,g,90,2,1\n60001,g,90,2,1",
    "SNANA": "MJD,FLT,FLUXCAL,FLUXCALERR,PHOTFLAG\n60000,g,90,2,4096\n60001,g,90,2,4096",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_format_takes_a_users_flag_and_refuses_an_unknown_one(layout):
    table = frame(LAYOUTS[layout])
    assert broker.read(table.assign(is_bad=[0, 1])).flagged.tolist() == [False, True]
    with pytest.raises(
        broker.FluxbrokerError, match=r"line 2: flag '4' may mark.*column `flagged`"
    ):
        broker.read(table.assign(flag=[0, 4]))
    told = broker.read(table.assign(flag=[0, 4], flagged=[True, False]))
    assert told.flagged.tolist() == [True, False]


@pytest.mark.parametrize(
    ("column", "cells", "flagged"),
    [
        ("good", ["yes", "no"], [False, True]),
        ("poor_conditions", [0, 1], [False, True]),
        ("catflags", [0, 32768], [False, True]),
        ("pixelFlags_saturatedCenter", [False, True], [False, True]),
        ("Quality", ["good", "Bad"], [False, True]),
        ("mask", [0, 0], [False, False]),
        ("redshift_flag", [3, 3], [False, False]),
        ("z_quality", [3, 3], [False, False]),
    ],
)
def test_a_flag_with_a_plain_meaning_is_understood(column, cells, flagged):
    assert (
        broker.read(frame(LAYOUTS["plain"]).assign(**{column: cells})).flagged.tolist() == flagged
    )


@pytest.mark.parametrize("column", ["DQ", "phot_flags", "qual", "f_mag", "procstatus", "bitmask"])
def test_a_flag_without_one_is_refused(column):
    with pytest.raises(broker.FluxbrokerError, match="may mark a bad point"):
        broker.read(frame(LAYOUTS["plain"]).assign(**{column: [0, 2]}))


@pytest.mark.parametrize(
    "text",
    [
        "mjd,band,mag,mag_err_mmag\n60000,g,20,120",
        "mjd,band,mag,e_mag (cmag)\n60000,g,20,12",
        "mjd,band,mag,err\nd,,mag,0.01 mag\n60000,g,20,12",
        "# Uncertainties are in units of 0.001 mag.\nmjd band mag dmag\n60000 g 20 120",
        "mjd,g,e_g (mmag)\n60000,20,120",
        "mjd,band,mag,e_mag (mag)\n60000,g,20,.12",
    ],
)
def test_errors_are_read_in_their_unit(tmp_path, text):
    assert read(text, tmp_path).mag_err[0] == pytest.approx(0.12)


REFUSED = {
    "mjd,band,mag,mag_err\n60000,g,20,12\n60001,g,20,9": "only whole numbers",
    "mjd,band,mag,mag_err [%]\n60000,g,20,12": "is in '%'",
    "mjd,band,flux_uJy,flux_err [%]\n60000,g,20,12": "fluxes in '%'",
    "mjd,band,flux_nJy,flux_err,zp\n60000,g,20,1,23.9": "two units.*in nJy.*zero point in zp",
    "mjd,band,flux,flux_err,flux_unit,zp\n1,g,20,1,uJy,23.9\n2,g,20,1,mJy,23.9": "line 3.*two",
    "# zp: 25\nmjd,band,flux_uJy,flux_err\n60000,g,20,1": "two units",
    "# flux_unit: nJy\nmjd,band,flux,flux_err,zp\n60000,g,20,1,27.5": "two units",
    "mjd,band,flux_nJy,flux_err,diff_flux\n60000,g,900,1,20": "both flux_njy and diff_flux",
    "diaObjectId,expMidptMJD,band,psfFlux,psfFluxErr\n7,60000,g,900,1": "needs psfDiffFlux",
    "diaObjectId,mjd,band,psfFlux,psfFluxErr\n7,60000,g,900,1": "needs psfDiffFlux",
    "mjd,band,mag,mag_err,note\n60000,g,20,.1,upper limit": "in a column upper_limit",
    "mjd,band,mag,mag_err,scale\n60000,B,20,.1,AB": "in a column magsys",
    "mjd,band,mag,mag_err,ra,dec\nd,,,,rad,rad\n60000,g,20,.1,1,1": "give angles in degrees",
}


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_what_contradicts_itself_or_is_unsure_is_refused(tmp_path, text, cause):
    with pytest.raises(broker.FluxbrokerError, match=cause):
        read(text, tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "mjd,band,flux_uJy,flux_err,zp\n60000,g,20,1,23.9",
        "mjd,band,flux_uJy,flux_err,magzpsci\n60000,g,20,1,26.2",
        "mjd,band,psfFlux (uJy),psfDiffFlux (uJy),psfDiffFluxErr (uJy)\n60000,g,9,20,1",
        "date,band,psfDiffFlux,psfDiffFluxErr\n,,uJy,uJy\n2025-01-01,g,20,1",
    ],
)
def test_statements_that_agree_are_read(tmp_path, text):
    assert read(text, tmp_path).loc[0, ["flux", "flux_err"]].tolist() == pytest.approx([2e4, 1e3])


def test_a_point_among_decimal_commas_marks_thousands_only_where_the_file_shows_that(tmp_path):
    text = "mjd;band;flux_nJy;flux_err\n60.000,25;g;2.005;20"
    assert read(text, tmp_path).loc[0, ["mjd", "flux"]].tolist() == [60_000.25, 2005]
    with pytest.raises(broker.FluxbrokerError, match=r"line 2: '2\.005' is ambiguous"):
        read(text.replace("60.000", "60000"), tmp_path)


def test_rubins_zeros_are_missing_data_and_other_zeros_are_limits(data):
    table = frame("mjd,band,psfDiffFlux,psfDiffFluxErr\n60000,g,0.0,90\n60001,g,-5,90")
    assert broker.read(table).flagged.tolist() == [True, False]
    plain = table.set_axis(["mjd", "band", "flux_nJy", "flux_err"], axis="columns")
    assert broker.read(plain).flagged.tolist() == [True, False]
    for other in (
        plain[:1],
        plain.assign(band="ztfg"),
        plain.assign(zp=31.4),
        plain.assign(nondet=1),
    ):
        assert not broker.read(other).flagged.any()
    real = broker.read(data / "sky/rubin_lightcurves.csv.xz", flux_unit="nJy")
    assert real.flagged.equals(real.flux == 0) and real.flagged.any()


# In each, R is 20.0 ± 0.1 (Vega) and r is 19.0 ± 0.2 on one night, and then r is 18.0 ± 0.1.
BY_BAND = [
    "MJD R Rerr r rerr\n60000 20 .1 19 .2\n60001 nan nan 18 .1",
    "MJD,R,err,r,err\n60000,20,.1,19,.2\n60001,,,18,.1",
    "JD|Rmag|e_Rmag|rmag|e_rmag\n2460000.5|20|.1|19|.2\n2460001.5|...|...|18|.1",
    "mjd,bessellr_mag,bessellr_mag_err,lsstr_mag,lsstr_mag_err\n60000,20.21,.1,19,.2\n60001,,,18,.1",
    "mjd,mag_R,mag_r,magerr_R,magerr_r\n60000,20,19,.1,.2\n60001,—,18,—,.1",
    "mjd,R (mag),dR,r_flux_uJy,r_flux_err\n60000,20,.1,91.2011,16.8\n60001,,,229.087,21.1",
]


@pytest.mark.parametrize("text", BY_BAND)
def test_each_filled_cell_of_a_table_by_band_is_a_point(tmp_path, text):
    table = read(text, tmp_path)
    assert table.band.tolist() == ["lsstr", "bessellr", "lsstr"]
    expected = [[60_000, 19, 0.2], [60_000, 20.21, 0.1], [60_001, 18, 0.1]]
    np.testing.assert_allclose(table[["mjd", "mag", "mag_err"]], expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("kind", ["fits", "parquet", "ascii.ecsv", "votable", "pandas", None])
def test_a_table_by_band_keeps_its_capitals_and_units_in_any_container(tmp_path, kind):
    columns = {"mjd": [60e3], "I": [20.0], "e_I": [12], "g": [19.0], "e_g": [0.1]}
    table, path = Table(columns, units={"e_I": "cmag"}), tmp_path / "sn"
    if kind == "pandas":
        table = table.to_pandas().rename(columns={"e_I": "e_I (cmag)"})
    elif kind:
        table.write(path, format=kind)
    found = broker.read(path if path.exists() else table)
    assert found.band.tolist() == ["lsstg", "besselli"]
    assert found.mag_err.tolist() == pytest.approx([0.1, 0.12])


def test_a_table_by_band_has_objects_limits_and_a_redshift(tmp_path):
    rows = ["name,mjd,l_gmag,gmag,e_gmag,r,r_err,z,z_err", "a,1,>,21,.1,>20,,.1,.01"]
    rows += [f"{name},{day},,19,.1,,,.1,.01" for name, day in ("a2", "b1", "b2")]
    table = read("\n".join(rows), tmp_path)
    assert table.object_id.tolist() == [*"aaabb"] and set(table.redshift) == {0.1}
    assert table.limiting_mag[:2].tolist() == pytest.approx([21, 20]) and table.detected[2:].all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mjd,g,g_err\n60000,20,.1\n60001,-3,2.5", "g could hold fluxes or magnitudes"),
        ("mjd,g,g_err,zp\n60000,20,.1,25", "g could hold fluxes or magnitudes"),
        ("mjd,g_flux,g_flux_err\n60000,20,.1", "does not state the unit"),
        ("mjd,b,b_err,r,r_err\n60000,20,.1,20,.1", "unknown band 'b'"),
        ("mjd,g,g_err,r\n60000,20,.1,19", "r has no errors"),
        ("mjd,g,gmag,g_err\n60000,20,20,.1", "several values or errors"),
        ("mjd,g,g_err,g_upperlim\n60000,20,.1,1", "g_upperlim may change"),
    ],
)
def test_an_unsure_table_by_band_is_refused(tmp_path, text, cause):
    with pytest.raises(broker.FluxbrokerError, match=cause):
        read(text, tmp_path)


def test_a_list_of_objects_with_dates_and_redshifts_is_no_table_by_band(tmp_path):
    (tmp_path / "sn.csv").write_text(BY_BAND[1])
    (tmp_path / "objects.csv").write_text("name,mjd,z,z_err\nsn,60000,0.1,0.01\n")
    with pytest.warns(match="skipped a file.*objects.csv"):
        assert len(broker.read(tmp_path)) == 3


def test_a_papers_table_by_band_gives_the_class_of_its_control(data):
    folder = data / "cases/wide-table"
    found, control = (broker.classify(folder / name) for name in ("wide.txt", "control.csv"))
    assert found.top_class.item() == control.top_class.item() == "Ia"
    assert (
        found.n_points.item()
        == pd.read_csv(folder / "wide.txt", sep="\t")[["g", "r"]].count().sum()
    )
