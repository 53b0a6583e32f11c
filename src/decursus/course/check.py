"""What `check` prints for a stay study with measurements: the stay's tables, then the cohort's."""

from decursus.course.data import CourseData
from decursus.results.check_table import CheckTable, reading_tables
from decursus.risk.check import measurement_tables
from decursus.stay.check import admission_tables


def describe(data: CourseData) -> list[CheckTable]:
    assert data.of_stays is not None
    measured = data.measured
    steps = measured.flow[len(data.admissions.flow) :]
    flow: list[tuple[object, ...]] = [(one.step, one.removed, one.remaining, one.unit) for one in steps]
    return [
        *admission_tables(data.of_stays),
        CheckTable(
            f"Predicted {data.study.prediction.schedule.words}", ("step", "left out", "remaining", ""), flow
        ),
        *measurement_tables(measured),
        *reading_tables(measured.sources.tally),
    ]
