import polars as pl
import pytest
from small_studies import study, ward

import decursus as dc
from decursus.columns.outcomes import reads_as_death, reads_as_still_in, reads_as_unknown

LABS, STAYS = ward()
READINGS = {"death": reads_as_death, "still in": reads_as_still_in, "unknown": reads_as_unknown}


@pytest.mark.parametrize(
    ("reading", "texts"),
    [
        ("death", "DIED;Dead/Expired;EXPIRY;Non-survivor;did not survive;Óbito;tot"),
        (
            "death",
            "hospdead;hospital_expire_flag",
        ),
        ("still in", "inpatient;In-patient;Still in hospital;Still a patient;not yet discharged;internado"),
        ("unknown", "Unknown;not recorded;Unknown/Invalid;lost to follow-up;ignorado"),
        (None, "deadline_1;studied;not dead;no death;tot_bili;dead space;expired CO2;expiry date;Alive;home"),
        (
            None,
            "Inpatient Rehabilitation Facility;transferred;Admitted;unknown primary tumour",
        ),
    ],
)
def test_how_values_and_names_read(reading, texts):
    for text in texts.split(";"):
        assert [name for name, reads in READINGS.items() if reads(text)] == ([reading] if reading else []), (
            text
        )


def with_status(value):
    return STAYS.with_columns(
        status=pl.when(pl.int_range(pl.len()) % 12 == 1).then(pl.lit(value)).otherwise("status")
    )


@pytest.mark.parametrize("value", ["deceased", "unknown", "inpatient", "rehab"])
def test_beside_both_lists_every_value_must_be_listed(value):
    with pytest.raises(dc.InputError, match=f"`status`.*also holds `{value}`.*`no_event`"):
        dc.check(study(LABS, with_status(value), outcome={"no_event": ["home"]}))


@pytest.mark.parametrize("value", ["deceased", "Expired", "unknown", "Not recorded", "inpatient", "still in"])
def test_beside_the_event_alone_a_value_that_reads_as_something_else_stops(value):
    with pytest.raises(dc.InputError, match=f"also holds `{value}`\\."):
        dc.check(study(LABS, with_status(value)))


@pytest.mark.parametrize("value", ["rehab", "Inpatient Rehabilitation Facility", "transferred"])
def test_any_other_value_is_no_event(value):
    assert f"{value} no event 10" in " ".join(str(dc.check(study(LABS, with_status(value)))).split())


def test_each_remedy_that_the_message_names_works():
    unknown = study(LABS, with_status("unknown"), subjects={"missing": ["unknown"]})
    inpatient = study(LABS, with_status("inpatient"), outcome={"censored": ["inpatient"]})
    for settled, line in ((unknown, "(blank) no label 10"), (inpatient, "inpatient censored 10")):
        assert line in " ".join(str(dc.check(settled)).split())
