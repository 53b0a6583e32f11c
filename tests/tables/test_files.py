import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from decursus.errors import DataWarning, InputError
from decursus.study.schema import Admissions, Table
from decursus.tables import read as reading
from decursus.tables.read import read_pieces, read_table

CLEAN = "id,Heart Rate\na,61\nb,72\n"


def zipped(content, *names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names or ["labs.csv"]:
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "Ward 7, March\n\nid,heart_rate\na,61\n\n , \nb,72\n,\n",
        "sep=;\nID ; HEART  RATE ;\na;61;\nb;72;",
        'id, "Heart Rate"\n"a", "61"\n"b", "72"\n',
        "id|Heart Rate\ra|61\r\nb|72\n",
        "id,Heart Rate\n1,a,61\n2,b,72\n",
        '"","id","Heart Rate"\n"1","a",61\n"2","b",72\n',
        "id,Heart Rate\na,61\nid,Heart Rate\nb,72\nTotal,133\n",
        "id,Heart Rate\na,61\nb,72\n\n(2 rows affected)\n",
        'id,height,Heart Rate\na,5\'10",61\nb,"two\nlines, ""quoted""",72\n',
        ",vital signs\nid,Heart Rate\na,61\nb,72\n",
    ],
)
def test_the_table_is_found_in_an_untidy_file(read, content):
    rows = read(content, "id", "heart rate")
    assert (rows.ids("id").to_list(), rows.numbers("Heart Rate").to_list()) == (["a", "b"], [61, 72])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["São João", "óbito", "µmol/L", "é"])
def test_encodings(read, encoding, word):
    assert read(f"id;{word}\n1;{word}\n".encode(encoding), word).text(word).to_list() == [word]


def test_the_header_is_found_without_the_studys_help(read):
    rows = read("Export\nid;24h urine;note\na;1,5;pale, tired, thin, cold\nb;2,5;well\n")
    assert rows.columns == ["id", "24h urine", "note"]


def test_a_last_record_that_says_total_is_kept(read):
    assert read("id,age,replacement\n1,70,partial\n2,67,total\n", "id").height == 2


def test_short_utf8_is_not_taken_for_cp1252(read):
    assert read("id;a\n0;≥5\n").numbers("a", lenient=True).to_list() == [5]


def test_an_unknown_encoding_asks_for_the_setting(read):
    content = CLEAN.encode("utf-16-le")
    with pytest.raises(InputError, match="`encoding`"):
        read(content, "id")
    assert read(content, "id", encoding="utf-16-le").height == 2


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("BZ2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_text(read, suffix, pack):
    packed = pack(CLEAN.encode())
    assert read(packed, "id", name=f"labs.csv.{suffix}").numbers("heart rate").to_list() == [61, 72]
    with pytest.raises(InputError, match="cannot be read"):
        read(packed[:-9], "id", name=f"labs.csv.{suffix}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,Heart Rate\n", "no rows"),
        ("idd,Heart Rate\na,1\n", "no column `id`. Did you mean `idd`"),
        (CLEAN + "c,80,5\n", "row 4: `5` is in column 3, which has no name"),
        (CLEAN + "c,80\n" * 200 + "d,80,5\n", "row 204: `5` is in column 3"),
        (CLEAN + 'c,"80\nd,90\n', "row 4: a quotation mark"),
        ("id,id\na,b\n", "more than one column called `id`"),
    ],
)
def test_faults_in_a_file_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, "id").ids("id")


@pytest.mark.parametrize("name", ["labs.xlsx", "labs.parquet", "labs.zip"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(InputError, match=name):
        read(CLEAN, name=name)


def test_rows_keep_the_numbers_that_a_spreadsheet_shows(read):
    rows = read('title\n\nid,x\n\na,"1\n"\n\nb,2\n', "id")
    assert [rows.place(0), rows.filter(pl.Series([False, True])).place(0)] == [
        "labs.csv, row 5",
        "labs.csv, row 7",
    ]


def test_a_glob_stacks_files_by_column_name(tmp_path):
    folder = tmp_path / "export [2]"
    folder.mkdir()
    (folder / "1.csv").write_text("id,day,x\na,03/04/2021,1\n")
    (folder / "2.csv").write_text("Day;ID\n24/04/2021;b\n")
    (folder / "._1.csv").write_text("litter")
    with pytest.warns(DataWarning, match=r"Only some files.*`x`"):
        rows = read_table(Table(path=folder / "*.csv"), ["id", "day"])
    assert rows.times("day").to_list() == [datetime(2021, 4, 3), datetime(2021, 4, 24)]
    assert rows.place(1) == "2.csv, row 2"
    with pytest.raises(InputError, match=r"no file .*1.cvs. Did you mean `1.csv`"):
        read_table(Table(path=folder / "1.cvs"))


def test_predictors_are_chosen_by_name_and_glob(read):
    rows = read("id,Val A,val_b,valve,x [mg],odd\n1,2,3,4,5,03/04/2021\n")
    assert rows.predictors(Admissions(exclude=["VAL_*", "odd"]), ["ID", None]) == ["valve", "x [mg]"]
    assert rows.predictors(Admissions(columns=["x [mg]", "id"]), ["id"]) == ["x [mg]"]
    with pytest.raises(InputError, match=r"`valv` under `exclude` matches no column.*`valve`"):
        rows.predictors(Admissions(exclude=["valv"]), [])


@pytest.mark.parametrize("name", ["stays.xls", "stays.ods"])
def test_older_and_open_workbooks_read_as_their_csv(name):
    def columns(file):
        rows = read_table(Table(path=Path(__file__).parent / "fixtures" / file), ["id"])
        found = [rows.ids("id"), rows.times("admitted"), *map(rows.predictor, rows.columns[1:])]
        return [(column.name, column.dtype, column.to_list()) for column in found]

    assert columns(name) == columns("stays.csv")


def test_an_archive_that_fails_its_checksum(read):
    buffer, member = io.BytesIO(), tarfile.TarInfo("labs.csv")
    member.size = len(CLEAN)
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(member, io.BytesIO(CLEAN.encode()))
    packed = gzip.compress(buffer.getvalue(), compresslevel=0)
    assert read(packed, name="labs.tar.gz").numbers("Heart Rate").to_list() == [61, 72]
    with pytest.raises(InputError, match="damaged"):
        read(packed.replace(b"a,61", b"a,91"), name="labs.tar.gz")


def test_typed_cells_of_a_workbook_are_exact(read):
    values = [1.234, 58.76522929500342, 1e-12, -2.125]
    times = [datetime(2021, 3, 4), datetime(2021, 4, 3, 14, 5, 59), datetime(2021, 1, 2, 0, 0, 1), None]
    cells = zip([7, "007", 123456789012345, 8], values, times, [True, False, "None", None], strict=True)
    content = workbook(notes=[["read me"]], data=[["Title"], [], ["id", "x", "t", "flag"], *cells])
    for settings in ({}, {"decimal": ",", "date_format": "%m/%d/%Y", "sheet": 2}):
        rows = read(content, "id", name="labs.xlsx", **settings)
        assert rows.ids("id").to_list() == ["7", "007", "123456789012345", "8"]
        assert rows.numbers("x").to_list() == values
        assert rows.times("t").to_list() == times
        assert rows.predictor("flag").to_list() == ["true", "false", "none", None]
        assert rows.place(0) == "labs.xlsx, row 4"


def test_number_cells_beside_text_with_decimal_commas(read):
    rows = read(workbook(a=[["x"], [1.234], ["2,5"], ["1.234"]]), "x", name="labs.xlsx")
    assert rows.numbers("x").to_list() == [1.234, 2.5, 1234]


def test_dates_that_a_spreadsheet_half_converted_are_refused(read):
    rows = read(workbook(a=[["t"], [datetime(2021, 3, 4)], ["24/03/2021"]]), "t", name="labs.xlsx")
    with pytest.raises(InputError, match="export the dates again"):
        rows.times("t")


def test_times_of_day_are_not_taken_for_dates(read):
    with pytest.raises(InputError, match="a time without a date"):
        read(workbook(a=[["t"], [time(14, 5)]]), "t", name="labs.xlsx").times("t")


def test_the_sheet_is_asked_for_when_several_fit(read):
    content = workbook(north=[["id"], ["a"]], south=[["id"], ["b"]])
    with pytest.raises(InputError, match=r"`north`, `south`. Set `sheet`"):
        read(content, "id", name="labs.xlsx")
    with pytest.raises(InputError, match="no sheet `east`"):
        read(content, "id", name="labs.xlsx", sheet="east")
    assert read(content, "id", name="labs.xlsx", sheet="South").ids("id")[0] == "b"


def test_typed_frames_keep_their_values(tmp_path):
    frame = pl.DataFrame(
        {
            "id": [2**60 + 1, 2],
            "x": [1.234, float("nan")],
            "day": [date(2021, 3, 4), None],
            "compact": [20210304.0, None],
            "instant": pl.Series([datetime(2021, 3, 4, 12)] * 2).dt.replace_time_zone("Europe/Berlin"),
            "dose": [Decimal("1.250"), None],
            "sex": pl.Series(["F", "f "], dtype=pl.Categorical),
            "notes": [[1], [2]],
        }
    )
    frame.write_parquet(tmp_path / "a.parquet")
    for source in (frame, frame.lazy(), frame.to_pandas().set_index("id"), tmp_path / "a.parquet"):
        rows = read_table(Table(path=source, decimal=","))
        assert rows.ids("id").to_list() == [str(2**60 + 1), "2"]
        assert rows.numbers("x").to_list() == [1.234, None]
        assert rows.times("day").to_list() == rows.times("compact").to_list() == [datetime(2021, 3, 4), None]
        assert rows.times("instant")[0] == datetime(2021, 3, 4, 11, tzinfo=UTC)
        assert rows.predictor("dose").to_list() == [1.25, None]
        assert rows.predictor("sex").to_list() == ["f", "f"]
        with pytest.raises(InputError, match=r"`notes`.*exclude it"):
            rows.predictor("notes")


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv"])
def test_an_impossible_date_is_refused_until_it_is_listed_as_missing(tmp_path, name):
    frame = pl.DataFrame({"left": [date(2021, 3, 4), date(2921, 3, 4)]})
    getattr(frame, {"a.parquet": "write_parquet", "a.xlsx": "write_excel", "a.csv": "write_csv"}[name])(
        tmp_path / name
    )
    with pytest.raises(InputError, match=r"2921-03-04.*`missing`"):
        read_table(Table(path=tmp_path / name)).times("left")
    rows = read_table(Table(path=tmp_path / name, missing=["2921-03-04"]))
    assert rows.times("left").to_list() == [datetime(2021, 3, 4), None]


def test_number_cells_pass_through_a_query_exactly(read):
    content = workbook(a=[["id", "x"], ["a", 1.234], ["b", 1e-12]])
    rows = read(content, "id", name="labs.xlsx", decimal=",", query="SELECT * FROM data")
    assert rows.numbers("x").to_list() == [1.234, 1e-12]


def test_whole_numbers_too_long_for_64_bits_stay_exact():
    assert read_table(Table(path=pd.DataFrame({"id": [10**30 + 1, 2]}))).ids("id")[0] == str(10**30 + 1)


def test_a_pandas_column_of_mixed_objects():
    rows = read_table(Table(path=pd.DataFrame({0: [1.5, "<2", None, 3, 4], "id": [1.0, 2, 3, 4, 5]})))
    assert rows.predictor("0").to_list() == [1.5, 2, None, 3, 4]
    assert rows.ids("id")[0] == "1"


def test_parquet_comes_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "PIECE_CELLS", 8)
    for name in "ab":
        pl.DataFrame({"id": range(10), "x": range(10)}).write_parquet(tmp_path / f"{name}.parquet")
    pieces = list(read_pieces(Table(path=tmp_path / "*.parquet"), ["id"]))
    assert max(piece.height for piece in pieces) == 4
    assert pl.concat(piece.numbers("x") for piece in pieces).to_list() == [*range(10)] * 2
    assert pieces[-1].place(1) == "b.parquet, row 10"


def test_numbers_of_one_file_are_not_read_by_the_decimal_mark_of_another(tmp_path):
    pl.DataFrame({"x": [1.234]}).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.csv").write_text("x;y\n2,5;1\n")
    with pytest.warns(DataWarning, match="Only some files"):
        assert read_table(Table(path=tmp_path / "*.*")).numbers("x").to_list() == [1.234, 2.5]
    frame = pd.DataFrame({"x": [1.234, "2,5"]})
    assert read_table(Table(path=frame)).numbers("x").to_list() == [1.234, 2.5]
