import shutil
from pathlib import Path

import pytest

import decursus as dc

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.toml"))
SIZES = {
    "diabetes130": "101,766",
    "diabetes130-readmission": "99,343",
    "eicu-demo": "9,176",
    "mimic4-creatinine": "107,727",
    "eicu-death": "2,267",
    "mimic4-demo": "275",
    "mimic4-readmission": "275",
    "mimic4-stay": "275",
    "pbcseq": "1,945",
    "physionet2012": "8,000",
    "physionet2019": "38,809",
    "ribeirao-preto": "4,799",
    "support2": "9,105",
    "support2-death": "4,301",
    "support2-survival": "4,301",
    "tongji-covid": "6,120",
}


@pytest.mark.filterwarnings("ignore::decursus.errors.DataWarning")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_reads_its_data_unedited(example, public_data, tmp_path):
    """benchmarks/examples.py fits them."""
    (tmp_path / "data").symlink_to(public_data)
    assert SIZES[example.stem] in str(dc.check(shutil.copy(example, tmp_path)))
