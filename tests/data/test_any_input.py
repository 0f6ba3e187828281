"""Seeded properties: what is written reads back, and no input ends in another error than ours."""

from contextlib import suppress

import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from hierddm.data import read_table, read_trials
from hierddm.data.export import write_csv
from hierddm.errors import InputError
from hierddm.model.file import read_model_file
from hierddm.model.formula import parse_formula

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)
CODES = st.sampled_from(["007", "1.1", "1.10", "1e3", "3-4", "=A1", "#REF!", "-x", "'tis", "NA"])
WORDS = st.text("abé中 ,;|\t\n\"'#=@+-.1", min_size=1, max_size=6).map(lambda x: f"{x}q".strip())
COLUMNS = [
    st.integers(-(10**9), 10**9),
    st.floats(-1e12, 1e12, allow_subnormal=False),
    st.booleans(),
    CODES | WORDS,
]
CELLS = st.sampled_from([
    "0", "1", "1", "0.5", "0.61", "512", "-1", "1e400", "1,234", "", "", "None", "NA", "[0.5]",
    "[]", "a", "Total", "fixation", "#", '"', "rt", "response", "id", "\0", "é",
])  # fmt: skip


@st.composite
def tables(draw):
    size, names = (
        draw(st.integers(1, 6)),
        draw(st.lists(WORDS, min_size=1, max_size=4, unique=True)),
    )
    cells = (st.lists(draw(st.sampled_from(COLUMNS)), min_size=size, max_size=size) for _ in names)
    return pd.DataFrame({"row": range(size)} | dict(zip(names, map(draw, cells), strict=True)))


@quick
@given(tables())
def test_any_table_that_is_written_reads_back(tmp_path_factory, table):
    path = tmp_path_factory.getbasetemp() / "table.csv"
    write_csv(table, path, protect_codes=True)
    assert read_table(path).to_dict("list") == table.to_dict("list")


@st.composite
def nearly_trials(draw):
    separator = draw(st.sampled_from(",;\t "))
    rows = draw(st.lists(st.lists(CELLS, min_size=2, max_size=4), max_size=6))
    rows = [["id", "response", "rt"], ["1", "1", "0.5"], ["1", "0", "0.7"], *rows]
    lines = [separator.join(row) for row in draw(st.permutations(rows) | st.just(rows))]
    return "\n".join(lines).encode(draw(st.sampled_from(["utf-8", "utf-16", "cp1252"])))


@quick
@given(
    st.binary(max_size=60) | nearly_trials() | nearly_trials(),
    st.sampled_from([".csv", ".csv", ".csv", ".xlsx", ".parquet", ".json"]),
    st.sampled_from([{}, {"correct": "response"}, {"omissions": "drop"}, {"deadline": 2}]),
)
def test_any_bytes_give_trials_or_a_message(tmp_path_factory, content, suffix, keywords):
    path = tmp_path_factory.getbasetemp() / f"anything{suffix}"
    path.write_bytes(content)
    with suppress(InputError):
        assert (read_trials(path, subject="id", **keywords).frame["rt"].dropna() > 0).all()


@quick
@given(st.binary(max_size=30))
def test_any_bytes_give_a_model_or_a_message(tmp_path_factory, content):
    with suppress(InputError):
        assert parse_formula("v", content.decode("latin-1")).terms
    path = tmp_path_factory.getbasetemp() / "anything.toml"
    path.write_bytes(b'[model]\nv = "' + content + b'"\n')
    with suppress(InputError):
        assert read_model_file(path).spec.process.family.name == "wiener"
