from hypothesis import given
from hypothesis import strategies as st

from broker.objects.tracking import Tracked
from tests.support import alerts_of, answered, curve_of


@given(st.permutations(range(7)))
def test_in_any_order_the_last_answer_uses_all_points_and_none_sees_its_future(classifier, order):
    curve, tracked = curve_of(7), Tracked(1, "rubin", "1")
    alerts = alerts_of(curve, history=False)
    for index in order:
        tracked.take(alerts[index])
    answers = answered(tracked, classifier)
    assert answers[-1].is_current
    assert (answers[-1].answer, answers[-1].alert_id) == (
        classifier.classify(curve, tracked.latest_context),
        7,
    )
    assert all(a.answer.n_points_used <= len(curve.until(a.mjd)) for a in answers)


def test_a_late_alert_fills_gaps_in_the_context_and_overwrites_nothing():
    tracked, curve = Tracked(1, "rubin", "1"), curve_of(2)
    tracked.take(alerts_of(curve, ra=11.0)[1])
    tracked.take(alerts_of(curve, ra=12.0, redshift=0.2)[0])
    assert (tracked.told.position, tracked.told.redshift) == ((11.0, -20.0), 0.2)
