import pytest

import hierddm as hd
from hierddm.model.file import read_model_file


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"family": "ddm"}, "no family 'ddm'"),
        ({"decay": 4}, "no parameter 'decay'"),
        ({"contaminant": 0}, "Did you mean 'contaminants'"),
        ({"z": 1.2}, r"z .* must lie in \(0, 1\)"),
        ({"sz": 0.1, "sz_absolute": 0.1}, "not both"),
        ({"v": ["x"]}, "formula or a number"),
        ({"priors": {"a": {"median": -1}}}, "prior on a: median"),
        ({"priors": {"a": {"mu": 1}}}, "keys median, sd"),
        ({"a": 1.0, "priors": {"a": {"sd": 1}}}, "a is fixed"),
        ({"family": "accumulator", "clock": "slow"}, "'random', 'fixed'"),
    ],
)
def test_mistakes_are_named(keywords, message):
    with pytest.raises(hd.InputError, match=message):
        hd.Model(**keywords)


def test_with_family_keeps_formulas_and_says_what_changes(capsys):
    model = hd.Model(v="difficulty", a="instruction", sz=0, t=0.3, pooled=["sv", "z"])
    other = model.with_family("poisson", rate=30)
    assert "adds concentration, kappa, rate; drops sv, sz" in capsys.readouterr().err
    assert other.spec.given == {"v": "difficulty", "a": "instruction", "t": 0.3, "rate": 30}
    assert other.spec.pooled == ("concentration", "rate", "z")
    assert other.spec.formulas["kappa"] == other.spec.formulas["a"]


@pytest.mark.parametrize("keywords", [{"a": 1.2}, {"priors": {"v": {"sd": 1.0}}}])
def test_values_and_priors_carry_only_within_their_units(keywords):
    model = hd.Model(**keywords)
    assert model.with_family("ou").spec.keywords() == {"family": "ou", **keywords}
    with pytest.raises(hd.InputError, match="other units"):
        model.with_family("accumulator")
    assert model.with_family("accumulator", a=None, priors=None).spec.given == {}


def test_equivalent_specifications_print_the_same(study):
    texts = ["0 + instruction", "instruction", "a ~ 1 + instruction"]
    printed = {hd.Model(a=text, sv=0).describe(study) for text in texts}
    assert len(printed) == 1
    for phrase in (
        "1 + instruction + (1 + instruction || subject)",
        "sv = 0",
        "0.53 to 3.7",
        "'right'",
    ):
        assert phrase in next(iter(printed))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[model]\nv = 0 + x", "plain quotes"),
        ("[modle]", "Did you mean 'model'"),
        ("[data]\nsubjects = 'id'", "Did you mean 'subject'"),
        ("model = 3", "must be a table"),
    ],
)
def test_model_file_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(hd.InputError, match=message):
        read_model_file(tmp_path / "m.toml")


def test_a_family_with_no_density_points_to_quantile_fits(study):
    with pytest.raises(hd.InputError, match="fit_quantiles"):
        hd.Model("lca").fit(study)
    with pytest.raises(hd.InputError, match="st = 0"):
        hd.Model("accumulator", st=0).fit(study)


@pytest.mark.parametrize(
    ("end", "encoding"), [("\r", "utf-8"), ("\r\n", "utf-16"), ("\n", "cp1252")]
)
def test_a_model_file_reads_as_any_editor_saves_it(tmp_path, end, encoding):
    file = tmp_path / "model.toml"
    file.write_bytes(end.join(["# für alle", "[model]", 'v = "Größe"']).encode(encoding))
    assert hd.Model.from_file(file).spec.columns == ["Größe"]
