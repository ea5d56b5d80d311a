import numpy as np

import playjax as pj

from truth.formulas import Wave


def test_thresholds_are_intervals_whose_ends_pass():
    intervals = np.array(pj.thresholds(Wave(), {"phase": (1, 14)}, share=0.9)["phase"])
    exact = np.array([[1, np.pi], [2 * np.pi, 3 * np.pi], [4 * np.pi, 14]])
    np.testing.assert_allclose(intervals, exact, atol=0.013)
    assert (np.sin(intervals) > 0).all()
    assert pj.thresholds(Wave(), {"phase": (4, 6)}) == {"phase": []}
    assert pj.thresholds(Wave(), {"phase": "2:7:whole"}, count=3) == {"phase": [(2, 3), (7, 7)]}
