"""A file as people save it gives the clean result, or a message that names the cause."""

import json

import pandas as pd
import pytest

from hierddm.data import limits, read_table, read_trials
from hierddm.errors import InputError

CLEAN = """\
id,cue,response,rt,theta
007,none,word,0.512,-0.25
007,NA,nonword,1.234,1.5
s2,café,word,0.43,0.125
s2,none,word,0.75,12.5
"""
EXPECTED = {
    "subject": ["007", "007", "s2", "s2"],
    "rt": [0.512, 1.234, 0.43, 0.75],
    "upper": [True, False, True, True],
    "cue": ["none", "NA", "café", "none"],
    "theta": [-0.25, 1.5, 0.125, 12.5],
}
HEADER, *LINES = CLEAN.splitlines()
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": EUROPEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "Study 1, second run\n\n" + CLEAN,
    "padded title": "Study 1, second run;;;;\n;;;;\n" + EUROPEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "empty rows": "\n" + CLEAN.replace("\ns2", "\n\n,,,,\ns2") + "\n\n",
    "stray spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("word,0.75", "WORD,0.75").replace("id,", "ID,"),
    "typed by hand": CLEAN.replace("word,0.75", "\uff57ord.,0.75"),
    "trailing commas": "\n".join([HEADER, *(line + "," for line in LINES)]),
    "pasted together": "\n".join([HEADER, *LINES[:2], HEADER, *LINES[2:]]),
    "row names": "\n".join([HEADER, *(f"{i},{x}" for i, x in enumerate(LINES))]).replace(",", " "),
    "commented header": "# pilot\n# " + CLEAN.replace(",", " "),
    "mac accents": CLEAN.replace("é", "e\u0301"),
    "totals": CLEAN + "Mean,,,0.73,3.5\nTotal,,,2.9,14\n",
    "a cell of 140 kB": CLEAN.replace("theta", "theta,page").replace(
        "1.5\n", f"1.5,{'x' * 140_000}\n"
    ),
    "instructions": CLEAN.replace("theta", "theta,text,page") + "s2,,,,,Thanks,1\n",
}


def read(tmp_path, text, **keywords):
    path = tmp_path / "study.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_trials(path, **{"subject": "id", "upper": "word"} | keywords)


def assert_clean(trials):
    assert trials.frame[list(EXPECTED)].to_dict("list") == EXPECTED


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_trials(tmp_path, form):
    assert_clean(read(tmp_path, FORMS[form]))


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    trials = read(tmp_path, "Title\n\n" + CLEAN.replace("\ns2,café", "\n\ns2,café"))
    assert trials.source.to_dict("list") == {"file": ["study.csv"] * 4, "row": [4, 5, 7, 8]}
    assert trials.dropped.to_numpy().tolist() == [["empty row", None, 1]]


def test_workbooks_and_parquet(tmp_path):
    table = pd.DataFrame(EXPECTED).rename(columns={"upper": "response"})
    table.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["pilot"]}).to_excel(book, sheet_name="About")
        table.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
    assert_clean(read_trials(tmp_path / "a.parquet", subject="subject"))
    assert_clean(read_trials(tmp_path / "a.xlsx", subject="subject"))
    with pd.ExcelWriter(tmp_path / "a.xlsx", mode="a") as book:
        table[:2].to_excel(book, sheet_name="Pilot")
    with pytest.raises(InputError, match="'Data', 'Pilot': give sheet="):
        read_trials(tmp_path / "a.xlsx")
    assert len(read_trials(tmp_path / "a.xlsx", sheet="Pilot")) == 2


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_what_excel_saves_needs_no_encoding(tmp_path, encoding):
    trials = read(tmp_path, CLEAN.encode(encoding))
    assert_clean(trials)
    assert ("windows-1252" in str(trials)) == (encoding == "cp1252")


def test_another_encoding_must_be_named(tmp_path):
    with pytest.raises(InputError, match='encoding="utf-16-le"'):
        read(tmp_path, CLEAN.encode("utf-16-le"))
    assert_clean(read(tmp_path, CLEAN.encode("utf-16-le"), encoding="utf-16-le"))


def test_a_missing_header_is_named_and_can_be_given(tmp_path):
    with pytest.raises(InputError, match=r"no header.*columns="):
        read(tmp_path, "\n".join(LINES))
    with pytest.raises(InputError, match="no header"):
        read_table(tmp_path / "study.csv")
    assert_clean(read(tmp_path, "\n".join(LINES), columns=HEADER.split(",")))


@pytest.mark.parametrize(("slow", "decimal"), [("1,234", "."), ("1.234", ",")])
def test_a_thousands_mark_is_never_guessed(tmp_path, slow, decimal):
    text = f"id;response;rt\n1;word;512\n1;word;{slow}\n1;nonword;430\n"
    with pytest.raises(InputError, match=r"row 3.*decimal="):
        read(tmp_path, text)
    assert read(tmp_path, text, decimal=decimal).frame["rt"].tolist() == [0.512, 1.234, 0.43]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN.replace("0.43", "0,43"), "more cells than column names in row 4"),
        (CLEAN.replace("theta", "rt"), "Two columns are called 'rt'"),
        (CLEAN.replace("response", "respons"), "Did you mean 'respons'"),
        (CLEAN.replace(",NA", "").replace(",", " "), "too few cells in row 3"),
    ],
)
def test_broken_files_name_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_folder_with_the_id_in_the_file_name(tmp_path):
    (tmp_path / "sub-10_task.csv").write_text("RT;response\n0,6;1\n")
    (tmp_path / "sub-2_task.csv").write_text("response,rt\n0,0.4\n1,0.5\n")
    (tmp_path / "~$sub-2_task.xlsx").write_text("lock")
    trials = read_trials(tmp_path, subject_from_file="sub-{subject}_*")
    assert trials.frame[["subject", "rt"]].to_numpy().tolist() == [[2, 0.4], [2, 0.5], [10, 0.6]]
    one = read_trials(tmp_path / "*.csv", subject_from_file=True, exclude={"subject": "sub-2_task"})
    assert one.subjects == ["sub-10_task"]
    with pytest.raises(InputError, match="no file or folder"):
        read_trials(tmp_path / "*.tsv")


def test_ids_as_r_writes_them(tmp_path):
    text = "id,response,rt\n1e+05,word,0.5\n100001,word,0.6\nNA,word,0.7\n"
    with pytest.raises(InputError, match=r"subject \('id'\) is missing.*row 4"):
        read(tmp_path, text)
    assert read(tmp_path, text, dropna="id").subjects == [100000, 100001]


def test_a_dropped_practice_block_leaves_a_column_of_numbers(tmp_path):
    text = "id,block,response,rt\n1,practice,word,0.9\n1,1,word,0.5\n1,2,nonword,0.6\n"
    trials = read(tmp_path, text, exclude={"block": ["practice"]})
    assert trials.frame["block"].tolist() == [1, 2]


def test_a_timeout_is_not_taken_for_an_instruction(tmp_path):
    text = "id,cue,response,rt,acc,sure,late\n1,a,word,.5,1,3,\n1,b,nonword,.6,0,2,\n1,a,None,,,,y"
    assert read(tmp_path, text, deadline=2).omitted.tolist() == [False, False, True]


def test_read_table_types_its_columns(tmp_path):
    (tmp_path / "q.csv").write_text("Table 1\ncell;n;q1;ok\n007;12;0,41;TRUE\n\n8;30;NA;false\n")
    expected = {"cell": ["007", "8"], "n": [12, 30], "q1": [0.41, None], "ok": [True, False]}
    pd.testing.assert_frame_equal(read_table(tmp_path / "q.csv"), pd.DataFrame(expected, [3, 5]))


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_SUBJECTS", "MAX_COLUMNS"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=r"Too many .* the limit is 1"):
        read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("name", "upper"),
    [("psychopy_iat", "e"), ("opensesame_size_congruity", "l"), ("semicolon_flanker", None)],
)
def test_raw_files_from_laboratories(shared, name, upper):
    expected = json.loads((shared / "data/raw/expected.json").read_text())[name]
    columns = expected["columns"]
    if upper:
        coding = {"response": columns["response"], "upper": upper}
        share = expected["response_proportions"][upper]
    else:
        coding, share = {"correct": columns["accuracy"]}, expected["accuracy_proportions"]["1"]
    folder = shared / "data/raw" / name
    trials = read_trials(folder, subject=columns["subject"], rt=columns["rt"], **coding)
    assert len(trials) == expected["n_valid"]
    assert len(trials) + trials.dropped["count"].sum() == expected["n_rows"]
    assert len(trials.subjects) == expected["n_subjects"]
    assert trials.frame["rt"].mean() == pytest.approx(expected["mean_rt_s"], abs=1e-6)
    assert trials.frame["upper"].mean() == pytest.approx(share, abs=1e-6)


@pytest.mark.parametrize("encoding", [None, "utf-16"])
def test_an_eprime_log_says_how_to_export(shared, encoding):
    with pytest.raises(InputError, match="E-DataAid"):
        read_trials(shared / "data/raw/eprime_log_flanker", encoding=encoding)
