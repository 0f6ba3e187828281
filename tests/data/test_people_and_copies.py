"""Each person is one person, each trial counts once, and each code stays as typed."""

import numpy as np
import pandas as pd
import pytest
from made_up import answered, layout, read

import hierddm as hd
from hierddm.errors import InputError


@pytest.fixture(scope="module")
def rows():
    return answered(layout(8, 40), v=1, a=1.4, t=0.3).drop(columns="group")


def saved(folder, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.mark.parametrize(
    "extra",
    [
        lambda rows: rows,
        lambda rows: rows.sort_values("rt"),
        lambda rows: rows[rows.id == 1],
        lambda rows: rows[rows.id == 1][:25],
        lambda rows: rows[rows.id == 1].assign(id=99),
    ],
    ids=["merged", "merged and sorted", "copy", "partial save", "renamed"],
)
def test_trials_in_two_files_are_refused(tmp_path, rows, extra):
    saved(tmp_path, **{f"s{k}": part for k, part in rows.groupby("id")})
    assert len(read(tmp_path)) == len(rows)
    saved(tmp_path, extra=extra(rows))
    with pytest.raises(InputError, match=r"two files: .*extra.csv and s1.csv"):
        read(tmp_path)
    assert len(read(tmp_path, duplicates="keep")) > len(rows)


def test_a_table_pasted_twice_is_refused(tmp_path, rows):
    with pytest.raises(InputError, match="from row 322 on repeat those from row 42"):
        read(saved(tmp_path, study=pd.concat([rows, rows[rows.id == 1]])))


@pytest.mark.parametrize(("name", "second"), [("group", 8), ("group", 7), ("Alter", 6), ("sex", 8)])
def test_groups_that_each_count_from_one_are_refused(rows, name, second):
    others = answered(layout(second, 40), 2, v=1, a=1.4, t=0.3).drop(columns="group")
    both = pd.concat([rows.assign(**{name: "young"}), others.assign(**{name: "old"})])
    with pytest.raises(InputError, match=rf"subject=\['{name}', 'id'\].*within=\['{name}'\]"):
        read(both)
    assert len(read(both, subject=[name, "id"]).subjects) == 8 + second
    assert len(read(both, within=name).subjects) == 8


def test_a_missed_session_and_a_faces_gender_are_no_groups(rows):
    rows = rows.assign(session=rows.trial // 20, gender=rows.trial % 2)
    assert len(read(rows[(rows.id < 6) | (rows.session == 0)]).subjects) == 8


def test_people_are_not_pooled_by_accident(tmp_path, rows):
    with pytest.raises(InputError, match="Give subject='id'"):
        read(rows, subject=None)
    saved(tmp_path, **{f"s{k}": part.drop(columns="id") for k, part in rows.groupby("id")})
    with pytest.raises(InputError, match="subject_from_file=True"):
        read(tmp_path, subject=None)
    assert read(rows, subject=[]).subjects == read(rows[:40], subject=None).subjects == [1]


@pytest.mark.parametrize("word", ["unknown", "#DIV/0!", "?", "thirty"])
def test_one_word_among_ages_is_named(tmp_path, rows, word):
    ages = np.array(["21", "25", "33", "41", "21", "25", "33", word])[rows.id]
    trials = read(saved(tmp_path, study=rows.assign(age=ages)))
    with pytest.raises(InputError, match=r"study.csv row 282") as refusal:
        hd.Model(a="age").describe(trials)
    assert word in str(refusal.value)
    if word[0] != "#":
        assert "age" in hd.Model(a="C(age)").describe(trials)


def test_codes_that_look_like_numbers_stay_apart(tmp_path, rows):
    codes = np.array(["1.1", "1.10", "1.2", "1.20", "2.1", "2.2", "1e3", "1000"])
    saved(tmp_path, study=rows.assign(id=codes[rows.id], item=codes[rows.trial % 8]))
    trials = read(tmp_path)
    assert trials.subjects == sorted(codes) == sorted(trials.frame["item"].unique())
    for column in ("subject", "id", "item"):
        assert {*codes} - {*read(tmp_path, exclude={column: ["1.1"]}).frame[column]} == {"1.1"}
    assert "item" in hd.Model(v="(1 | item)").describe(trials)
    with pytest.raises(InputError, match=r"equal as numbers.*C\(item\)"):
        hd.Model(v="item").describe(trials)


def test_files_may_differ_in_how_they_write_a_number(tmp_path, rows):
    first, second = rows[:160], rows[160:]
    saved(tmp_path, a=first.assign(dose=["0.50", "0.25"] * 80), b=second.assign(dose=[0.5, 1] * 80))
    assert read(tmp_path, exclude={"dose": [0.5]}).frame["dose"].unique().tolist() == [0.25, 1]
    saved(tmp_path, a=first.assign(version="1.10"), b=second.assign(version="1.1"))
    assert read(tmp_path).frame["version"].unique().tolist() == ["1.10", "1.1"]


def test_a_formula_finds_its_column_in_any_letter_case(rows):
    rows = rows.assign(task=np.where(rows.trial % 2, "a", "b"))
    model = hd.Model(v="task + (task | id)")
    assert model.describe(read(rows.rename(columns=str.upper))) == model.describe(read(rows))
