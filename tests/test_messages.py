"""Messages are true, and of use."""

import numpy as np
import pytest
from made_up import answered, layout, read

import hierddm as hd
from hierddm.model.settings import Diagnostics


@pytest.fixture(scope="module")
def rows():
    return answered(layout(4, 30), v=1, a=1.4, t=0.3).assign(age=lambda x: 20.0 + x.id)


def test_groups_are_mentioned_only_where_there_are_some(rows):
    assert "Assumed equal across groups: a," in hd.Model(v="group").describe(read(rows))
    assert "Assumed unrelated to age: a," in hd.Model(v="age").describe(read(rows))


def test_an_r_hat_that_fails_does_not_print_as_one_that_passes():
    assert "R-hat at most 1.011" in str(Diagnostics(False, 1.0101, 900, 0, "v", 4, 500, False))


def test_a_deadline_that_was_given_is_not_asked_for(rows):
    first = rows.index == 0
    rows = rows.assign(acc=rows.acc.mask(first), limit=np.where(first, np.nan, 5))
    with pytest.raises(hd.InputError, match="fill in 'limit' there"):
        read(rows, deadline="limit")


@pytest.mark.parametrize(("value", "message"), [(3.0, "dose is 3.0 on"), (np.nan, "trial.$")])
def test_a_useless_column_is_described_in_plain_words(rows, value, message):
    with pytest.raises(hd.InputError, match=message):
        hd.Model(v="dose").describe(read(rows.assign(dose=value)))
