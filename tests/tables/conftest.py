import pytest

from decursus.study.schema import Table
from decursus.tables.read import read_table


@pytest.fixture
def read(tmp_path):
    """`read(content, *needs, **settings)` saves a file and reads it back."""

    def saved(content, *needs, name="labs.csv", formats=None, **settings):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(Table(path=path, **settings), needs, formats=formats)

    return saved


@pytest.fixture
def names():
    """A table's column `x`, read as the names of variables."""

    def of(rows):
        found = rows.factorized_names("x")
        return found.by_cell(found.distinct)

    return of


@pytest.fixture
def column(read):
    """A table whose column `x` holds these cells."""

    def table(*cells, separator="\t", **settings):
        lines = [f"{row}{separator}{cell}\n" for row, cell in enumerate(cells)]
        return read(f"row{separator}x\n" + "".join(lines), "x", **settings)

    return table
