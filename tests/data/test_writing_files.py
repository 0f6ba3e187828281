import csv

import pandas as pd
import pytest

from hierddm.data import read_table
from hierddm.data.export import write_csv
from hierddm.data.files import replacing

LABELS = ["=1+1", "@A1", "-x", "+a,b", "'=quoted", "'tis", "007", "'007", "NA", 'é;"', "-1"]


@pytest.mark.parametrize("protect_codes", [False, True])
def test_text_stays_text_and_reads_back(tmp_path, protect_codes):
    path = tmp_path / "table.csv"
    frame = pd.DataFrame({"=label": LABELS, "value": -1 / 3})
    write_csv(frame, path, protect_codes=protect_codes)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    assert [row[0] for row in rows[:5]] == ["'=label", "'=1+1", "'@A1", "'-x", "'+a,b"]
    assert rows[7][0] == ("'007" if protect_codes else "007")
    assert read_table(path).to_dict("list") == frame.to_dict("list")

    with path.open("w", encoding="utf-8", newline="") as file:  # as a German spreadsheet saves it
        csv.writer(file, delimiter=";").writerows([a, b.replace(".", ",")] for a, b in rows)
    assert read_table(path).to_dict("list") == frame.to_dict("list")


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "new" / "result.txt"
    with replacing(path) as temporary:
        temporary.write_text("old")
    with pytest.raises(RuntimeError), replacing(path) as temporary:
        temporary.write_text("half")
        raise RuntimeError
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]
