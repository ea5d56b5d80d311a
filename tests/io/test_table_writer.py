import pandas as pd

from playjax.io.table_writer import write_csv


def test_text_is_not_written_as_a_formula(tmp_path):
    write_csv(pd.DataFrame({"=A1": ["@SUM(1)", "-2", "ok"], "n": [-1, 2, 3]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'=A1,n\n'@SUM(1),-1\n-2,2\nok,3\n"
