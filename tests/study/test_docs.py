import re
from pathlib import Path

import pytest

import decursus as dc
from decursus.simulate import admissions
from decursus.simulate.measurements import hospital
from decursus.study import schema

PAGE = (Path(__file__).parents[2] / "docs/study-file.md").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
def test_the_pages_studies_read_the_demos_files(tmp_path):
    hospital(300).export(tmp_path)
    admissions.export(tmp_path)
    studies = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
    assert len(studies) == 2
    for text in studies:
        (tmp_path / "page.toml").write_text(text)
        assert dc.check(tmp_path / "page.toml").sections


def test_the_page_names_every_key_that_inputs_md_does_not():
    sections = [
        one for one in vars(schema).values() if isinstance(one, type) and issubclass(one, schema.Section)
    ]
    keys = {key for section in sections for key in section.model_fields}
    elsewhere = {*schema.Table.model_fields, *schema.Layout.model_fields, "data"}
    assert not {key for key in keys - elsewhere if not re.search(rf"[`\[.]{key}\b", PAGE)}
