"""New rows are read as the fit's were, and no row changes another's answer."""

import numpy as np
import pandas as pd
import pytest
from made_up import PLAIN, SHORT, answered, layout, read

import hierddm as hd

pytestmark = pytest.mark.filterwarnings("ignore::hierddm.errors.ConvergenceWarning")
READING = {
    "subject": "id", "response": "key", "upper": "yes", "stimulus": "truth", "deadline": "limit",
    "recode": {"task": {"e": "easy", "h": "hard"}},
}  # fmt: skip


@pytest.fixture(scope="module")
def raw():
    rows = layout(6, 50, task=["e", "h"])
    rows = rows.assign(
        age=20 + 7 * rows.id, theta=np.sin(rows.index), word=rows.trial % 5, limit=2500
    )
    rows["truth"] = np.where(rows.trial % 2, "yes", "no")
    rows = answered(rows, v=0.6 * rows.id, a=1.4, t=0.3)
    right = rows.pop("acc") == 1
    return rows.assign(key=np.where(right == (rows.truth == "yes"), "yes", "no"))


@pytest.fixture(scope="module")
def fitted(raw, tmp_path_factory):
    model = hd.Model(v="task + (1 | word)", a="age + theta", **PLAIN)
    path = tmp_path_factory.mktemp("fit") / "fit.nc"
    model.fit(hd.read_trials(raw, **READING), **SHORT | {"draws": 50}).save(path)
    return hd.load(path)


def means(fit, rows):
    return fit.parameters_at(rows, seed=1)["mean"].to_numpy().reshape(-1, len(rows))


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.astype(str),
        lambda rows: rows.astype({"id": float}).rename(columns=str.upper),
        lambda rows: rows.assign(task=rows.task.map({"e": " Easy", "h": "HARD"})).drop(
            columns="age"
        ),
        lambda rows: hd.read_trials(rows, **READING),
    ],
    ids=["as they were", "text", "capitals", "recoded already", "Trials"],
)
def test_held_out_rows_get_their_own_peoples_parameters(raw, fitted, change):
    some = raw.iloc[::7]
    expected = fitted.trials.frame.iloc[::7]
    np.testing.assert_allclose(means(fitted, change(some)), means(fitted, expected))
    ours, theirs = (fitted.predict(rows, 3, 1) for rows in (change(some), expected))
    pd.testing.assert_frame_equal(ours[["rt", "upper"]], theirs[["rt", "upper"]])


def test_those_are_the_parameters_of_the_fits_own_table(fitted):
    rows = pd.DataFrame({"id": range(6), "task": "e"})
    own = fitted.summary("subject").query("task == 'easy' or parameter == 'a'")
    table = fitted.parameters_at(rows).query("parameter in ['v', 'a']")
    np.testing.assert_allclose(
        *(t.sort_values(["parameter", "subject"])["mean"] for t in (table, own))
    )


def test_no_row_changes_anothers_answer(fitted):
    rows = pd.DataFrame({
        "id": [3, "new", "new", "other", 0], "age": [41, 30, 60, 30, 20], "task": "easy",
        "word": [1, 1, 77, 78, 77],
    })  # fmt: skip
    alone = np.hstack([means(fitted, rows.iloc[[k]]) for k in range(len(rows))])
    np.testing.assert_allclose(means(fitted, rows), alone)
    np.testing.assert_allclose(means(fitted, rows[::-1]), alone[:, ::-1])
    np.testing.assert_allclose(means(fitted, rows.drop(columns="age"))[:, 0], alone[:, 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.rename(columns={"theta": "thetaa"}), "'theta', which .* Is 'thetaa' meant"),
        (lambda r: r.rename(columns={"theta": "eeg"}), "need the column 'theta'"),
        (lambda r: r.rename(columns={"age": "agee"}), "Is 'agee' meant"),
        (lambda r: r.rename(columns={"word": "words"}), "Is 'words' meant"),
        (lambda r: r.rename(columns={"id": "participant"}), "knows people by 'id'"),
        (lambda r: r.assign(theta="high"), "needs numbers"),
        (lambda r: r.assign(id=np.nan), "empty cells"),
        (lambda r: r.assign(task="medium"), "has not seen"),
        (lambda r: r.drop(columns="truth"), "need the column 'truth'"),
        (lambda r: r[:0], "at least one row"),
        (lambda r: hd.read_trials(r, **READING | {"upper": "no"}), "Read both in the same way"),
    ],
)
def test_rows_that_would_be_misread_are_refused(raw, fitted, change, message):
    with pytest.raises(hd.InputError, match=message):
        fitted.predict(change(raw.iloc[::7]), draws=1)


@pytest.mark.parametrize("ids", [["group", "Subject"], ["group", "subject"], ["id"]])
def test_any_kind_of_id_and_a_chained_recoding_are_read_again(ids):
    rows = answered(layout(6, 15, day=[1, 2]), v=1.5, a=1.3, t=0.3)
    rows[ids[-1] if len(ids) > 1 else "subject"] = rows.id // 2
    trials = read(rows, subject=ids, recode={"day": {1: 0, 2: 1}})
    fit = hd.Model(a="C(day)", **PLAIN).fit(trials, **SHORT | {"draws": 10, "tune": 10})
    expected = means(fit, trials)
    np.testing.assert_allclose(means(fit, rows), expected)
    np.testing.assert_allclose(means(fit, trials.frame[["subject", "day"]]), expected)
    predicted = fit.predict(rows, draws=1)
    assert "acc" not in predicted
    assert predicted.observed_acc.tolist() == rows.acc.tolist()


def test_the_order_of_tied_rows_changes_no_comparison():
    rows = layout(3, 200, task=["a", "b"])
    rows = answered(rows, v=np.where(rows.task == "a", 0.6, 2.2), a=1.2, t=0.3).round(2)
    full = hd.Model(v="task", a="task", **PLAIN).fit(read(rows), **SHORT)
    small = [hd.Model(v="task", **PLAIN).fit(read(x), **SHORT) for x in (rows, rows[::-1])]
    expected = (full.loo().elpd_i - small[0].loo().elpd_i).std() * len(rows) ** 0.5
    with pytest.warns(UserWarning):
        assert hd.compare({"full": full, "small": small[1]}).diff_se.max() == pytest.approx(
            expected
        )
