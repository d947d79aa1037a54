import pickle

import numpy as np
import pandas as pd
import pytest

from lmmkd.data import open_source, read, simulate
from lmmkd.errors import DataError
from lmmkd.options import SelectionOptions

pytestmark = pytest.mark.usefixtures("small_chunks")


def shipped(source, columns):
    readers = source.partitions(columns)
    pieces = [pickle.loads(pickle.dumps(reader))() for reader in readers]
    assert len(pieces) > 1
    assert len({tuple(map(str, piece.dtypes)) for piece in pieces}) == 1
    return pd.concat(pieces, ignore_index=True)


def awkward_table(seed):
    """Its last rows have the only fraction, the only text id and the only values of `late`."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user": [*map(str, rng.integers(9, size=119)), "guest"],
            "note": rng.choice(["a\nb", 'say "x"\n,"y', "plain", "é,z"], 120),
            "y": [*rng.integers(5, size=119).tolist(), 0.5],
            "late": [None] * 119 + ["word"],
        },
        dtype=object,
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", ["csv", "csv.gz", "utf-16", "parquet", "folder", "dask"])
def test_partitions_hold_the_rows_in_one_type(tmp_path, form, seed):
    table, data = awkward_table(seed), tmp_path / f"a.{form}"
    if form == "parquet":
        table.astype({"y": float}).to_parquet(data, row_group_size=[7, 100][seed])
    elif form == "folder":
        data.mkdir()
        table[:60].to_csv(data / "1.csv", index=False)
        table[60:].rename(columns=str.upper).iloc[:, ::-1].to_csv(data / "2.csv", index=False)
    elif form == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(table.astype({"y": float}), 3)
    else:
        table.to_csv(data, index=False, encoding=form if form == "utf-16" else None)
    for found in (shipped(open_source(data), list(table)), read(data)):
        for name in ("user", "note", "y"):
            assert found[name].tolist() == table[name].tolist()
        assert found["late"].dropna().to_dict() == {119: "word"}


def test_a_quote_within_a_field_is_plain_text(saved):
    frame = read(saved("size,y\n" + '5" disk,1\n"a\nb",2\n' * 101))
    assert frame["size"].tolist() == ['5" disk', "a\nb"] * 101


def test_movielens_partitions_are_joined_selected_and_small(tmp_path):
    simulate(tmp_path, users=40, movies=30, ratings=200)
    source = open_source(tmp_path).narrowed(SelectionOptions(genre="drama", where=("gender=F",)))
    columns = ["rating", "age", "movie"]
    assert max(len(pickle.dumps(reader)) for reader in source.partitions(columns)) < 3000
    found = shipped(source, columns)
    whole = open_source(tmp_path).frame()
    wanted = whole[whole["genres"].str.contains("Drama") & (whole["gender"] == "F")]
    pd.testing.assert_frame_equal(found, wanted[columns].reset_index(drop=True))
    pd.testing.assert_frame_equal(source.frame(columns), found)
    assert len(source.partitions(columns)) == 1


@pytest.mark.parametrize("bad", ["a,oops", "a"])
def test_late_mistakes_have_their_line(saved, bad):
    source = open_source(saved("Title\n\ng,y\n" + "a,1\n" * 500 + f"{bad}\na,2\n"))
    with pytest.raises(DataError, match="line 504 of"):
        shipped(source, ["y"])
    with pytest.raises(DataError, match="line 504 of"):
        source.frame(["y"])


def test_folders_that_name_a_column(tmp_path):
    table = pd.DataFrame({"area": ["n", "n", "s w"], "y": [1.0, 2.0, 3.0]})
    table.to_parquet(tmp_path / "parts", partition_cols=["area"])
    assert read(tmp_path / "parts", where="area=S W")["y"].tolist() == [3]


def test_na_is_a_region_in_every_part_or_in_none(saved, tmp_path):
    for region in ("ASIA", "EU", "NA"):
        saved(f"region,y\n{region},1\n", f"{region}.csv")
    assert read(tmp_path)["region"].tolist() == ["ASIA", "EU", "NA"]


def test_parts_are_read_whatever_their_suffix_but_a_readme_is_not(saved, tmp_path):
    saved("x,y\n1,2\n", "1.csv")
    saved("x,y\n3,4\n", "2.txt")
    saved("What these are\nSome numbers\n", "README.txt")
    pd.DataFrame({"x": [5], "y": [6]}).to_parquet(tmp_path / "000001_0")
    assert sorted(read(tmp_path)["x"]) == [1, 3, 5]


def test_parts_that_disagree_about_a_type_are_refused(tmp_path):
    pd.DataFrame({"x": [True, False]}).to_parquet(tmp_path / "1.parquet")
    pd.DataFrame({"x": [0, 1]}).to_parquet(tmp_path / "2.parquet")
    with pytest.raises(DataError, match=r"2\.parquet.*same type"):
        read(tmp_path)


def test_deep_and_escaped_hive_folders(tmp_path):
    table = pd.DataFrame({"a b": ["x/y", "z"], "c": ["1=2", None], "d": [1.0, 2], "e": ["p", "q"]})
    table["y"] = [0.5, 1.5]
    for folder, rows in [("a%20b=x%2Fy/c=1%3D2/d=1/e=p", table[:1]),
                         ("a%20b=z/c=__HIVE_DEFAULT_PARTITION__/d=2/e=q", table[1:])]:  # fmt: skip
        (tmp_path / folder).mkdir(parents=True)
        rows[["y"]].to_parquet(tmp_path / folder / "part.parquet.gzip", compression="gzip")
    assert read(tmp_path)[list(table)].to_csv() == table.to_csv()


@pytest.mark.parametrize("name", ["a.parquet.gzip", "a.parquet.gz", "a.parquet.snappy"])
def test_parquet_that_is_named_after_its_codec(tmp_path, name):
    pd.DataFrame({"y": range(130)}).to_parquet(tmp_path / name, compression="gzip")
    assert read(tmp_path / name)["y"].tolist() == list(range(130))


def test_a_delta_table_is_refused_by_name(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    pd.DataFrame({"y": [1]}).to_parquet(tmp_path / "part-0.parquet")
    with pytest.raises(DataError, match="Delta table"):
        read(tmp_path)


@pytest.mark.parametrize("log", ["00001-a.metadata.json", "v2.gz.metadata.json"])
@pytest.mark.parametrize("named", ["", "data"])
def test_so_is_an_iceberg_table_with_no_version_hint(tmp_path, log, named):
    for folder in ("metadata", "data"):
        (tmp_path / folder).mkdir()
    (tmp_path / "metadata" / log).write_text("{}")
    for y, name in enumerate(["old", "new"]):
        pd.DataFrame({"y": [y]}).to_parquet(tmp_path / "data" / f"{name}.parquet")
    with pytest.raises(DataError, match="an Iceberg table"):
        read(tmp_path / named)


def test_cells_that_span_lines_are_left_as_they_are(saved):
    notes = ["a\n,,\n  \nb", 'he said, "no" to it', "c\r\n\r\nd"] * 40
    text = pd.DataFrame({"note": notes, "y": 1}).to_csv(index=False) + ',\n"e", "1"\n'
    assert read(saved(text))["note"].tolist() == [*notes, "e"]
