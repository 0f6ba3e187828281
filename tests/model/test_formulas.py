import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hierddm as hd
from hierddm.model.formula import parse_formula, term_name


def terms(text):
    return [term_name(term) for term in parse_formula("v", text).terms]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1", ["Intercept"]),
        ("v ~ x", ["Intercept", "x"]),
        ("x - 1", ["x"]),
        ("0 + a*b:c", ["a", "b:c", "a:b:c"]),
        ("0 + (a + b):c", ["a:c", "b:c"]),
        ("0 + C(n) + bs(x, df=4) + scale(y)", ["C(n)", "bs(x, 4)", "y"]),
        ("0 + `my col` + key.rt + class", ["my col", "key.rt", "class"]),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected


def test_groupings():
    first, second = parse_formula("v", "x + (x || subject) + (1 | item)").groupings
    assert (first.column, first.correlated, len(first.terms)) == ("subject", False, 2)
    assert (second.column, second.correlated, second.terms) == ("item", True, ((),))


@pytest.mark.parametrize(
    "text",
    ["", "0", "x +", "np.exp(x)", "I(x ** 2)", "x[0]", "2 * x", "a ~ x", "x; y", "lambda x: 1",
     "'x'", "((1 | a) | b)", "bs(x, 1000)", "(" * 300 + "x" + ")" * 300, "x + " * 1000 + "x",
     "*".join("abcdefghijkl")],
)  # fmt: skip
def test_other_forms_are_refused_with_the_allowed_ones(text):
    with pytest.raises(hd.InputError, match=r"(?s)formula for v.*poly"):
        hd.Model(v=text)


def test_a_formula_runs_no_code(tmp_path):
    target = tmp_path / "made"
    with pytest.raises(hd.InputError):
        hd.Model(v=f"open({str(target)!r}, 'w')")
    assert not target.exists()


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text("ab01+-*:|()`, .C~_e\n", max_size=14))
def test_any_text_parses_or_gets_a_message(text):
    try:
        assert parse_formula("v", text).terms
    except hd.InputError as error:
        assert "formula for v" in str(error)
