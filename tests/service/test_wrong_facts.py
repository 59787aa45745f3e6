"""Facts that the light curve contradicts, and facts that must survive the way to the user."""

import json

import pandas as pd
import pytest

import broker
from broker.objects import corrections
from broker.service.revise import revise
from broker.stream.consume import consume_files
from broker.tables.plain import photometry_frame
from tests.support import alerts_of, assert_same_answers, curve_of, fluxbroker, store

FROM_A_BROKER = {"redshift_source": "Sherlock", "redshift_kind": "spectroscopic"}


@pytest.mark.parametrize("source", ["Sherlock", "Fink", "survey"])
@pytest.mark.parametrize("redshift", [0.0012, 4.0])
def test_a_contradicted_redshift_gives_the_answer_without_it(pipeline, client, redshift, source):
    curve = curve_of(12)
    store(pipeline, alerts_of(curve, "1", redshift=redshift, redshift_source=source))
    store(pipeline, alerts_of(curve, "2", ra=10.001))
    told, control = client.look_up("1").facts, client.look_up("2").facts
    assert told["redshift"] is None and told["absolute_magnitude_basis"] != "measured"
    assert told["redshift_set_aside"].startswith(f"{redshift:g} from {source}, which would mean")
    assert told["probabilities"] == pytest.approx(control["probabilities"], abs=1e-3)


def test_the_users_own_redshift_is_always_believed(pipeline, client):
    store(pipeline, alerts_of(curve_of(12), redshift=3.0, **FROM_A_BROKER))
    given = corrections.exact_redshift(4.0)
    revise(pipeline, [("rubin", "1")], "user", lambda one: corrections.set_redshift(one, given))
    facts = client.look_up("1").facts
    assert (facts["redshift"], facts["redshift_set_aside"]) == (4.0, None)
    revise(pipeline, [("rubin", "1")], "user", corrections.clear_redshift)
    assert client.look_up("1").facts["redshift_set_aside"].startswith("3 from Sherlock")


def test_an_infant_may_be_faint_and_a_redshift_holds_again_once_it_fits(pipeline, client):
    """At this redshift, the first points are far too faint for a peak, and the peak is not."""
    for alert in alerts_of(curve_of(8), redshift=0.0068, **FROM_A_BROKER):
        store(pipeline, [alert])
    was_used = client.history("1").redshift.notna().tolist()
    assert was_used[1] and not was_used[2] and was_used[-1]
    assert client.look_up("1").facts["redshift_set_aside"] is None


def test_real_supernovae_keep_their_class_beside_an_impossible_redshift(pipeline, client, data):
    case = data / "cases/broker-redshift-impossible"
    consume_files(pipeline.settings, [case / "input.json", case / "control.json"])
    listed = client.objects().sort_values("object_id")
    is_altered = listed.redshift_set_aside.notna()
    assert is_altered.sum() == 6 and listed.redshift[is_altered].isna().all()
    assert listed.absolute_magnitude.min() > -23
    assert listed.top_class[is_altered].tolist()[3:] == listed.top_class[~is_altered].tolist()[3:]


def test_classify_gives_the_stored_answers_from_the_photometry_alone(pipeline, client, data):
    consume_files(pipeline.settings, [data / "alerts/ztf/finkclient_31_alerts.avro"])
    store(pipeline, alerts_of(curve_of(9), "far", redshift=4.0, **FROM_A_BROKER))
    store(pipeline, alerts_of(curve_of(9), "near", redshift=0.1, **FROM_A_BROKER))
    store(pipeline, alerts_of(curve_of(9), "bogus", real_bogus=0.1, simulated=True))
    stored = client.objects()
    assert_same_answers(stored, broker.classify(client.photometry(stored)))


@pytest.mark.parametrize(
    ("case", "n_listed"),
    [("forced-before-merger/input.json", 1), ("blip-hides-counterpart/input.avro", 3)],
)
def test_a_sky_map_lists_what_is_new_and_only_that(pipeline, client, data, case, n_listed):
    consume_files(pipeline.settings, [data / "cases" / case])
    listed = client.objects(skymap=data / "streams/gw200129.multiorder.fits").object_id
    assert len(listed) == n_listed and "170800000000000001" not in set(listed)


@pytest.mark.parametrize("prefix", ["LSST-P-DO-", "lsst-ap-do-", "rubin:LSST-P-DO-"])
def test_an_object_is_found_by_its_name_in_a_report_to_tns(pipeline, client, prefix):
    store(pipeline, alerts_of(curve_of(2), "170587115523932323"))
    assert client.look_up(f"{prefix}170587115523932323").facts["object_id"] == "170587115523932323"


def test_evaluate_reads_spectral_types_as_score_does(tmp_path):
    types = {
        "SN Ia": "Ia",
        "SN II": "II",
        "IIb": "II",
        "Ic": "Ibc",
        "TDE": "other",
        "Other": "other",
    }
    frames = (photometry_frame(str(i), curve_of(12, seed=i)) for i in range(len(types)))
    pd.concat(frames).to_csv(tmp_path / "curves.csv", index=False)

    def scores(labels):
        pd.DataFrame({"label": labels}).to_csv(tmp_path / "labels.csv", index_label="object_id")
        run = fluxbroker("evaluate", "curves.csv", "labels.csv", "--json", cwd=tmp_path)
        return json.loads(run.stdout)["without redshift"]

    found = scores(list(types))
    assert found == scores(list(types.values())) and found["foreign_labels"] == []
