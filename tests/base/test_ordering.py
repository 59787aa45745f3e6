import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from broker.base.ordering import median, sort_places

FEW_VALUES = st.integers(-3, 3).map(float)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(FEW_VALUES, FEW_VALUES), max_size=60))
def test_places_are_sorted_as_numpy_sorts_them(pairs):
    keys, tie_keys = np.array(pairs).reshape(-1, 2).T.copy()
    sort_places(places := np.arange(len(pairs)), keys, tie_keys)
    assert places.tolist() == np.lexsort((tie_keys, keys)).tolist()


@settings(derandomize=True, deadline=None)
@given(st.lists(FEW_VALUES | st.floats(-1e9, 1e9), min_size=1, max_size=60))
def test_the_median_is_numpys(values):
    assert median(np.array(values)) == np.median(values)
