import pytest
from small_studies import study, ward

import decursus as dc


def test_a_misspelt_model_is_named_before_any_data_is_read():
    with pytest.raises(dc.InputError, match="Did you mean `concare`"):
        dc.check(study("absent.csv", ward()[1], model={"name": "concar"}))
