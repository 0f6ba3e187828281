"""What each keyword of `read_trials` means, and the mistakes that it must catch."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from hierddm.data import read_trials
from hierddm.errors import InputError

RT = [0.4, 0.5, 0.6, 0.7, 0.8, 1.5]
UPPER = [True, False, True, True, False, True]


def study(**columns):
    return pd.DataFrame({"id": [1, 1, 1, 2, 2, 2], "rt": RT, "response": UPPER} | columns)


def read(keywords=None, **columns):
    return read_trials(study(**columns), subject="id", **keywords or {})


def dropped(trials):
    return trials.dropped.to_numpy().tolist()


@pytest.mark.parametrize(
    ("low", "high", "upper"),
    [(0, 1, None), (-1, 1, None), (0.0, 1.0, "1"), (2, 1, 1), ("z", "M", "m"), ("none", "a", "a")],
)
def test_equivalent_response_codes(low, high, upper):
    trials = read({"upper": upper}, response=np.where(UPPER, high, low))
    assert trials.frame["upper"].tolist() == UPPER
    assert trials.labels == (str(low).removesuffix(".0"), str(high).removesuffix(".0"))


def test_one_response_only():
    assert read({"upper": "a"}, response="a").frame["upper"].all()
    trials = read({"upper": "b", "lower": "a"}, response="a")
    assert trials.labels == ("a", "b")
    assert not trials.frame["upper"].any()


def test_the_codings_agree():
    truth, right = list("aaabbb"), [1, 0, 1, 0, 1, 0]
    keywords = {"upper": "a", "stimulus": "truth"}
    for trials in (
        read(keywords, truth=truth, response=list("abaaba")),
        read(keywords | {"correct": "right"}, truth=truth, right=right),
        read({"stimulus": "level", "stimulus_upper": [7, 9]}, level=[7, 9, 7, 1, 3, 1]),
    ):
        assert trials.coding == "stimulus"
        assert trials.frame["upper"].tolist() == UPPER
        assert trials.sign.tolist() == [1, 1, 1, -1, -1, -1]
    accuracy = read({"correct": "right"}, right=right)
    assert (accuracy.coding, accuracy.frame["upper"].tolist()) == ("accuracy", right)


def test_signed_times():
    signed = study(rt=np.where(UPPER, 1, -1) * RT)
    for table in (signed, signed.drop(columns="response")):
        frame = read_trials(table, signed_rt=True).frame
        assert (frame["rt"].tolist(), frame["upper"].tolist()) == (RT, UPPER)


def test_units():
    assert read(rt=[400, 500, 600, 700, 800, 1500]).frame["rt"].tolist() == RT
    mixed = [0.4, 0.5, 0.6, 700, 800, 1500]
    assert read({"rt_unit": "mixed"}, rt=mixed).frame["rt"].tolist() == RT
    for unit in (None, "s", "ms"):
        with pytest.raises(InputError, match="another unit"):
            read({"rt_unit": unit, "rt_range": (0.2, 3)}, rt=mixed)


@pytest.mark.parametrize("code", [np.nan, 0, -1, 999, -999, 0.3])
def test_an_omission_is_censored_whatever_its_rt(code):
    columns = {"rt": [code, *RT[1:]], "response": [None, *UPPER[1:]]}
    trials = read({"deadline": 2}, **columns)
    assert trials.omitted.tolist() == [True] + [False] * 5
    assert trials.deadline.tolist() == [2.0] * 6
    assert not trials.frame["upper"][0]
    assert dropped(read({"omissions": "drop"}, **columns)) == [["no response", 1, 1]]
    with pytest.raises(InputError, match=r"index 0.*by subject: 1 \(1\).*deadline=.*omissions="):
        read(**columns)


@pytest.mark.parametrize("code", [0, -1, 999, -999])
def test_a_timeout_code_beside_a_response_must_be_declared(code):
    rt = [code, *RT[1:]]
    with pytest.raises(InputError, match=r"index 0.*missing_values="):
        read(rt=rt)
    assert read({"missing_values": {"rt": [code]}, "deadline": 2}, rt=rt).omitted.sum() == 1


def test_a_late_response_is_censored_or_else_truncated():
    censored = read({"deadline": 1})
    assert censored.omitted.tolist() == [False] * 5 + [True]
    assert "1 response came after the deadline" in repr(censored)
    truncated = read({"deadline": 1, "omissions": "drop"})
    assert (len(truncated), truncated.rt_range) == (5, (None, 1.0))
    assert np.isinf(truncated.deadline).all()


def test_the_earlier_of_deadline_and_range_applies():
    assert read({"deadline": 1, "rt_range": (0.3, 1)}).rt_range == (0.3, None)
    limits = [550, 550, 550, 1000, None, 1000]
    trials = read({"deadline": "limit", "rt_range": (0.45, 0.75)}, limit=limits)
    np.testing.assert_array_equal(trials.frame["rt"], [0.5, np.nan, 0.7])
    assert trials.deadline.tolist() == [0.55, 0.55, np.inf]
    assert dropped(trials) == [["faster than rt_range", 1, 1], ["slower than rt_range", 2, 2]]


def test_keywords_from_toml():
    keywords = tomllib.loads("""
        rt_range = [0.45, inf]
        exclude = { bad = [true] }
        keep = { dose = ["low", 2] }
        recode = { dose = { 1 = "low", 2 = "high" } }
    """)
    trials = read(keywords, bad=[0, 1, 0, 0, 0, 0], dose=[1, 1, 1, 2, 3, 2])
    assert trials.frame["dose"].tolist() == ["low", "high", "high"]
    assert trials.source["row"].tolist() == [2, 3, 5]
    assert trials.rt_range == (0.45, None)
    assert trials.dropped["count"].sum() == 3


def test_ids():
    assert read(id=[1.0, 1, 1, 2, 2, 2]).subjects == [1, 2]
    assert read(id=["007"] * 3 + ["7"] * 3).subjects == ["007", "7"]
    assert read_trials(study()).subjects == [1]
    joined = read_trials(study(group=list("aabbbb")), subject=["group", "id"])
    assert joined.subjects == ["a_1", "b_1", "b_2"]


def test_any_index_maps_back_and_the_input_is_untouched():
    table = study(note=[None, "x", 3, [1], np.nan, ""]).set_axis([9, 9, 4, 70, 2, 1])
    before = table.copy()
    trials = read_trials(table, subject="id", rt_range=(0.45, None))
    assert trials.source["row"].tolist() == [9, 4, 70, 2, 1]
    assert trials.frame.index.equals(pd.RangeIndex(5))
    pd.testing.assert_frame_equal(table, before)


def test_columns_with_our_names_survive_and_confuse_nothing():
    trials = read(deadline=list("slslsl"), upper=7, subject="maths")
    assert np.isinf(trials.deadline).all()
    assert trials.frame["upper"].tolist() == UPPER
    originals = ["deadline_original", "upper_original", "subject_original"]
    assert trials.frame.loc[0, originals].tolist() == ["s", 7, "maths"]
    with pytest.raises(InputError, match="deadline_original"):
        trials.require(["deadline"])


def test_letter_case_merges_unless_it_matters():
    letters = list("aaAbbb")
    assert read(letter=letters).frame["letter"].tolist() == list("aaabbb")
    assert read({"match_case": True}, letter=letters).frame["letter"].tolist() == letters


@pytest.mark.parametrize(
    ("keywords", "columns", "message"),
    [
        ({"upper": "a"}, {"response": list("ababac")}, r"'c' \(1\): see 1 row \(index 5\)"),
        ({}, {"response": list("ababab")}, "upper='a' or upper='b'"),
        ({"upper": "x"}, {"response": list("ababab")}, "upper='x' is not in"),
        ({}, {"rt": ["fast", *RT[1:]]}, r"not a positive number in 1 row \(index 0\)"),
        ({}, {"rt": [-x for x in RT]}, "signed_rt=True"),
        ({}, {"id": [None, 1, 1, 2, 2, 2]}, r"missing in 1 row \(index 0\)"),
        ({"rt_unit": "ms"}, {}, "would be 0.00065 seconds"),
        ({"rt_range": (200, 3000)}, {}, "in seconds"),
        ({"rt_range": (2, 1)}, {}, "low < high"),
        ({"deadline": 2000}, {}, "seconds"),
        ({"omissions": "censor"}, {}, "needs deadline="),
        ({"correct": "id"}, {}, "must hold 1 and 0"),
        ({"correct": "response", "response": "response"}, {}, "takes the place"),
        ({"stimulus": "item"}, {"item": list("uvwxyz")}, "stimulus_upper="),
        ({"exclude": {"b": "practise"}}, {"b": ["practice", "test"] * 3}, "mean 'practice'"),
        ({"exclude": ["id"]}, {}, "maps columns to values"),
        ({"keep": {"id": [3]}}, {}, "leaves no trials"),
    ],
)
def test_mistakes_are_named(keywords, columns, message):
    with pytest.raises(InputError, match=message):
        read(keywords, **columns)
