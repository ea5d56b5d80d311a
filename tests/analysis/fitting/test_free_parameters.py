import pytest

import playjax as pj

from truth.formulas import Fading


class Risky(Fading):
    def actions(self, state, t):
        return {"wait": pj.Action(), "play": pj.Action(survival=self.vigour)}


def test_a_range_whose_end_breaks_the_model_is_refused(data):
    with pytest.raises(pj.InputError, match=r"would reach vigour = 2\. .*survival is 2.*Narrow"):
        pj.fit(Risky(), data, "vigour")
