"""The JSON Schema of results.json: `python -m decursus.tasks.schema > docs/results.schema.json`."""

import json

from pydantic import TypeAdapter

from decursus.course.results import CourseFit, CourseValidation
from decursus.results.comparison import ComparisonResults
from decursus.risk.results import RiskFit, RiskValidation
from decursus.stay.results import StayFit, StayValidation


def schema_text() -> str:
    written = (
        RiskFit | RiskValidation | StayFit | StayValidation | CourseFit | CourseValidation | ComparisonResults
    )
    schema = TypeAdapter(written).json_schema(mode="serialization")
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "results.json of decursus"}
    return json.dumps(heading | schema, indent=1)


if __name__ == "__main__":
    print(schema_text())
