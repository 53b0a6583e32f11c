"""Fills a template to make one self-contained page, which its own policy bars from reaching outside."""

import base64
import hashlib
import operator
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from decursus.report.charts.chart import Chart
from decursus.report.scripts import page_script
from decursus.report.words import numbers
from decursus.report.words.metrics import METRICS

FILTERS = (
    "change",
    "clock",
    "count",
    "counted",
    "duration",
    "ends",
    "fixed",
    "listed",
    "percent",
    "score",
    "short",
    "signed",
    "span",
    "tenths",
)


def render(template: str, charts: Mapping[str, Chart], script: str | None = None, **context: Any) -> str:
    """`template` is a path in this folder. It extends shell.html, and places charts with parts.html.

    A page that draws for itself gives its own `script`.
    """
    script = script or page_script()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _environment().get_template(template)
    return page.render(charts=charts, script=script, script_digest=digest, **context)


def _with_code(text: str) -> Markup:
    """Messages put names between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("decursus", "report"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(numbers, name) for name in FILTERS} | {"with_code": _with_code}
    environment.tests["has"] = operator.contains
    environment.globals["METRICS"] = METRICS
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
