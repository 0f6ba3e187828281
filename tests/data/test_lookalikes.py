"""What only looks like a timeout, a screen or a comment stays, and one in disguise is found."""

import json

import numpy as np
import pandas as pd
import pytest
from made_up import answered, layout, read

from hierddm.errors import InputError


@pytest.fixture(scope="module")
def rows():
    return answered(layout(6, 100, task=["one", "two"]), v=0.8, a=1.8, t=0.3).drop(columns="group")


def pick(rows, *values):
    return np.random.default_rng(0).choice(np.array(values, object), len(rows))


@pytest.mark.parametrize("header", [True, False])
def test_a_row_that_opens_with_a_hash_is_data(tmp_path, rows, header):
    rows = rows.assign(ink=pick(rows, "#FF0000", "#", "blue"))[["ink", "id", "acc", "rt"]]
    (tmp_path / "a.csv").write_text("# my study\n" + rows.to_csv(index=False, header=header))
    trials = read(tmp_path / "a.csv", columns=None if header else list(rows))
    assert trials.frame["ink"].tolist() == rows["ink"].tolist()


def test_columns_that_only_sound_like_timeouts_make_none(rows):
    wrong = rows.acc == 0
    rows = rows.assign(
        timeout=wrong.astype(int),
        error_key=np.where(wrong, pick(rows, "y", None), "n"),
        response=np.where(wrong, pick(rows, 0, 1, 2), pick(rows, 1, 2)),
    )
    assert not read(rows, deadline=20).omitted.any()


def test_words_that_only_sound_like_screens_drop_nothing(rows):
    words = pick(rows, "welcome", "murder", "happy", *["XXXX"] * 4)
    training = np.where(rows.id == 0, "instruction", "none")
    assert len(read(rows.assign(word=words, training_type=training))) == len(rows)


def test_a_key_that_only_goes_on_is_no_error(rows):
    trials = rows.assign(key=pick(rows, "f", "j"))
    pages = trials[::60].assign(task="Anleitung", key="space", acc=0, rt=lambda x: 5 * x.rt)
    with pytest.raises(InputError, match=r"'space'.*exclude=\{'task': \['Anleitung'\]\}"):
        read(pd.concat([pages, trials]))


@pytest.mark.parametrize("logged", [True, False])
def test_one_conditions_earlier_deadline_must_be_given(rows, logged):
    rows = rows.assign(limit=np.where(rows.task == "one", 0.9, 2.5))
    late = rows.rt > rows.limit
    rows = rows.assign(
        rt=rows.rt.mask(late, rows.limit if logged else np.nan), acc=rows.acc * ~late
    )
    with pytest.raises(InputError, match="well before the deadline"):
        read(rows.drop(columns="limit"), deadline=2.5)
    assert (read(rows, deadline="limit").omitted != late).sum() <= 5


def test_one_overshoot_does_not_hide_that_timeouts_are_missing(rows):
    kept = rows[rows.rt < 1.2].copy()
    kept.loc[kept.rt.idxmax(), "rt"] = 1.204
    assert read(kept, deadline=1.2).rt_range == (None, 1.2)


@pytest.mark.parametrize(
    "doubled",
    [
        lambda rows: pd.concat([rows.assign(file="a"), rows[rows.id == 1].assign(file="a (1)")]),
        lambda rows: rows.loc[rows.index.repeat(1 + (rows.id == 1))],
    ],
)
def test_copies_within_a_merged_table_are_refused(rows, doubled):
    with pytest.raises(InputError, match="count twice"):
        read(doubled(rows))


@pytest.mark.parametrize("names", [("controls", "patients"), ("a/s{}", "b/s{}")])
def test_groups_in_files_of_their_own_must_not_share_ids(tmp_path, names):
    for seed, (name, people) in enumerate(zip(names, (8, 10), strict=True)):
        group = answered(layout(people, 30), seed, v=1, a=1.4, t=0.3).drop(columns="group")
        group["id"] = "P" + (group.id + 1).astype(str)
        for file, part in group.groupby(group.id.map(name.format)):
            (tmp_path / file).parent.mkdir(exist_ok=True)
            part.to_csv(tmp_path / f"{file}.csv", index=False)
    files = str(tmp_path / "**/*.csv")
    with pytest.raises(InputError, match="The same ids are in"):
        read(files)
    assert len(read(files, subject_from_file=True).subjects) == 18
    assert len(read(files, within=["file"]).subjects) == 10


def test_a_folder_gives_its_json_rows_but_no_file_names_to_a_saved_fit(tmp_path, rows):
    rows[rows.id < 3].to_csv(tmp_path / "AnnaMeier.csv", index=False)
    rows[rows.id >= 3].to_json(tmp_path / "BenOkoro.json", orient="records")
    (tmp_path / "settings.json").write_text(json.dumps({"keys": [{"f": 1}]}))
    trials = read(tmp_path)
    assert len(trials) == len(rows)
    assert {*trials.for_saving([]).source["file"].cat.categories} == {"file 1", "file 2"}
    assert "AnnaMeier.csv" in {*trials.for_saving([], ["file"]).source["file"]}
