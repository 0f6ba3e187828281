import json

import numpy as np
import pandas as pd
import pytest

from hierddm.data import Trials, read_trials
from hierddm.errors import InputError


def read(**columns):
    table = pd.DataFrame({"id": np.repeat([1, 2, 3, 4], 6), "rt": 0.5, "response": [0, 1] * 12})
    keywords = columns.pop("keywords", {})
    return read_trials(table.assign(**columns), **{"subject": "id"} | keywords)


def test_storage_is_exact():
    trials = read(
        id=np.repeat(["007", "NA", "7", "é"], 6),
        response=[None, 1, 0] * 8,
        rt=np.linspace(0.1, 1, 24),
        label=["NA", "none", None] * 8,
        level=pd.Categorical(["low", "high", None] * 8, ["low", "high"], ordered=True),
        number=[np.inf, np.nan, 1 / 3] * 8,
        count=pd.array([2**60 + 1, None, 3] * 8, "Int64"),
        flag=[True, None, False] * 8,
        day=pd.date_range("2020-01-01", periods=24),
        moment=pd.date_range("2020-03-20", periods=24, tz="Europe/Paris"),
        keywords={"deadline": 2, "rt_range": (0.2, None), "within": "label"},
    )
    again = Trials.from_dict(json.loads(json.dumps(trials.to_dict(), allow_nan=False)))
    for name, value in vars(trials).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(again, name), value, check_exact=True)
        else:
            assert getattr(again, name) == value
    with pytest.raises(InputError, match="damaged"):
        Trials.from_dict({"frame": 3})


def test_subset_and_new_responses_keep_the_design():
    trials = read(keywords={"deadline": 2})
    pair = trials.subset(np.isin(np.arange(24), [3, 20])).with_responses([np.nan, 0.7], [1, 1])
    assert pair.source["row"].tolist() == [3, 20]
    assert pair.subjects == [1, 4]
    assert pair.omitted.tolist() == [True, False]
    assert pair.frame["upper"].tolist() == [False, True]
    assert "response" not in pair.frame
    assert trials.frame["rt"].eq(0.5).all()


def test_html_is_escaped():
    page = read(response=["<b>", "<i>"] * 12, keywords={"upper": "<b>"})._repr_html_()
    assert "<b>" not in page
    assert "&lt;b&gt;" in page


def test_only_used_columns_must_be_sound():
    theta, age = [np.nan, *range(23)], ["unknown", *range(23)]
    trials = read(theta=theta, age=age)
    trials.require(["subject", "id"])
    with pytest.raises(InputError, match="Did you mean 'theta'"):
        trials.require(["Theta"])
    with pytest.raises(InputError, match=r"index 0.*by subject: 1 \(1\).*dropna=\['theta'\]"):
        trials.require(["theta"])
    with pytest.raises(InputError, match="holds numbers, but also 'unknown'"):
        trials.require(["age"])
    read(theta=theta, keywords={"dropna": "theta"}).require(["theta"])


def test_ids_that_repeat_across_groups():
    group = list("aaabbb" * 2 + "a" * 6 + "b" * 6)
    with pytest.raises(InputError, match=r"subject=\['group', 'id'\].*within=\['group'\]"):
        read(group=group).require(["group"])
    read(group=group, keywords={"subject": ["group", "id"]}).require(["group"])
    read(group=group, keywords={"within": ["group"]}).require(["group"])
    read(group=list("aaabbb" * 3 + "a" * 6)).require(["group"])  # one person lacks a cell
