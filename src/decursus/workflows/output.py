"""Where a command's one table or page goes: a file that appears whole, or standard output."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from decursus.errors import InputError
from decursus.store.folder import Destination, whole_file
from decursus.study.load import data_tables, keys_of
from decursus.study.schema import Study
from decursus.tables.write import check_output

STDOUT, PAGES = "-", (".html", ".htm")


@contextmanager
def output(
    out: Destination | None, force: bool, studies: Iterable[Study], is_table: bool = True
) -> Iterator[Path | None]:
    """A path to write to, unless there is no `out`. It never replaces the data of these `studies`."""
    if out is None:
        yield None
    elif out == STDOUT:
        with tempfile.TemporaryDirectory(prefix="decursus-") as folder:
            yield (draft := Path(folder, "table.csv"))
            sys.stdout.write(draft.read_bytes().decode())
    else:
        if is_table:
            check_output(Path(out))
        for table in (table for study in studies for table in data_tables(keys_of(study))):
            if isinstance(path := table.get("path"), str) and Path(path).resolve() == Path(out).resolve():
                raise InputError(f"{out} is the data to be scored. Give --out another name.")
        with whole_file(out, force) as draft:
            yield draft
