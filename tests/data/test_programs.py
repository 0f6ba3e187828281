"""The manual's recipes read each program's form. The files hold the same four made-up trials."""

import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up import answered, layout, read

from hierddm.data import read_trials
from hierddm.errors import InputError

HERE = Path(__file__).parent
SECTIONS = (HERE.parents[1] / "docs/programs.md").read_text("utf-8").split("\n## ")[1:]
RECIPES = {
    text.split()[0].lower().replace("e-prime", "eprime"): tomllib.loads(
        re.search(r"```toml(.*?)```", text, re.DOTALL)[1]
    )["data"]
    for text in SECTIONS
}
FILES = sorted((HERE / "programs").iterdir())


def assert_four_trials(trials):
    expected = pd.DataFrame({"rt": [0.512, np.nan, 0.634, 0.589], "upper": [1, 0, 0, 1]})
    if "deadline" not in trials.frame:
        expected = expected.dropna()
    np.testing.assert_allclose(trials.frame[["rt", "upper"]].astype(float), expected)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_each_recipe_reads_its_program(file):
    assert_four_trials(read_trials(file, **RECIPES[file.stem]))


@pytest.mark.parametrize("name", ["jspsych.csv", "eprime.txt", "inquisit.iqdat"])
def test_screens_with_usual_names_need_no_keyword(name):
    keywords = {k: v for k, v in RECIPES[name.split(".")[0]].items() if k != "keep"}
    assert_four_trials(read_trials(HERE / "programs" / name, **keywords))


def test_psychopy_lists_give_the_first_key(tmp_path):
    file = tmp_path / "keys.csv"
    file.write_text("keys,rt,corr\n['f'],[0.5],1\n\"['j', 'f']\",\"[0.6, 0.9]\",1\n[],[],0\n")
    frame = read_trials(file, response="keys", upper="f", deadline=2).frame
    assert frame["rt"].fillna(-1).tolist() == [0.5, 0.6, -1]
    assert frame["upper"].tolist() == [True, False, False]
    with pytest.raises(InputError, match=r"several key presses in 1 row \(keys.csv row 3"):
        read_trials(file, correct="corr", deadline=2)


@pytest.fixture(scope="module")
def session():
    return answered(layout(4, 200), v=1, a=1.6, t=0.3).drop(columns="group")


@pytest.mark.parametrize(
    ("logged", "key"), [(1.3, "None"), (1.298, "None"), (0, ""), (1.3, "0"), (1.299, None)]
)
def test_timeouts_scored_as_errors_are_omissions(session, logged, key):
    late = session.rt >= 1.27
    rows = session.assign(acc=session.acc * ~late, rt=session.rt.mask(late, logged))
    if key is not None:
        rows["response"] = np.where(late, key, np.where(session.acc, "18", "23"))
    assert read(rows, deadline=1.3).omitted.tolist() == late.tolist()
    with pytest.raises(InputError, match=f"no deadline, in {late.sum()} rows"):
        read(rows)


def test_slow_rts_that_were_capped_are_refused_until_censored(session):
    rows = session.assign(rt=session.rt.clip(upper=1.3), response=session.acc)
    with pytest.raises(InputError, match=r"pile up.*deadline=1\.298"):
        read_trials(rows, subject="id")
    omitted = read_trials(rows, subject="id", deadline=1.298).omitted
    assert omitted[session.rt >= 1.3].all()
    assert not omitted[session.rt < 1.27].any()


@pytest.mark.parametrize(
    ("label", "message"),
    [("Kreuz", r"exclude=\{'screen': \['Kreuz'\]\}"), (None, "dropna"), ("probe", "too many")],
)
def test_other_silent_rows_are_refused_by_the_column_that_shows_them(session, label, message):
    trials = session.assign(screen="probe")
    rows = pd.concat([trials.assign(screen=label, rt=np.nan, acc=np.nan), trials])
    with pytest.raises(InputError, match=message):
        read(rows, deadline=5)
    assert read(rows, deadline=5, omissions="censor").omitted.sum() == len(session)


def test_what_a_timeout_leaves_in_other_columns_stops_nothing(session):
    late = session.rt > 1.3
    rows = session.assign(rt=session.rt.mask(late), acc=session.acc.mask(late))
    rows["message"], rows["rating"] = np.where(late, "Schneller!", "+"), session.trial.mask(late)
    assert read(rows, deadline=1.3).omitted.sum() == late.sum() > 0
