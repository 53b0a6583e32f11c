"""The JSON Schema of results.json: `python -m decursus.tasks.schema > docs/results.schema.json`."""

import ast
import inspect
import json
import textwrap
from itertools import pairwise
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from decursus.course.results import CourseFit, CourseValidation
from decursus.records import Record
from decursus.results.comparison import ComparisonResults
from decursus.risk.results import RiskFit, RiskValidation
from decursus.stay.results import StayFit, StayValidation


class _WithDescriptions(GenerateJsonSchema):
    """Describes each field by the string under it. Pydantic's own way reads the source at each import."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        made = super().model_schema(schema)
        for record in reversed(schema["cls"].__mro__):
            for name, text in _descriptions(record).items() if issubclass(record, Record) else ():
                made["properties"][name]["description"] = text
        return made


def _descriptions(record: type) -> dict[str, str]:
    definition: Any = ast.parse(textwrap.dedent(inspect.getsource(record))).body[0]
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = inspect.cleandoc(text)
    return found


def schema_text() -> str:
    written = (
        RiskFit | RiskValidation | StayFit | StayValidation | CourseFit | CourseValidation | ComparisonResults
    )
    schema = TypeAdapter(written).json_schema(mode="serialization", schema_generator=_WithDescriptions)
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "results.json of decursus"}
    return json.dumps(heading | schema, indent=1)


if __name__ == "__main__":
    print(schema_text())
