"""One chart, which a page draws, a notebook shows and `save` writes as SVG or PNG."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from decursus.errors import InputError

Spec = dict[str, Any]

# Okabe and Ito's colours, which stay apart for colour-blind readers. Dashes and shapes repeat them on paper.
BLUE, ORANGE, GREEN, RED, SKY, PURPLE = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7"
INK, GREY, PALE = "#1f2a33", "#6b7780", "#c4ccd2"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, INK)

# Long names wrap, since cut ones may read alike. A page shortens `lineLength` on a narrow screen.
LINE_LENGTH, LINE_HEIGHT = 50, 14
_LINES = (
    r"split(trim(replace(datum.label, regexp('(.{1,' + lineLength + '})(?: |$)|(.{' + lineLength + '})', "
    r"'g'), '$1$2\n')), '\n')"
)
_WRAPPED = {
    "labelExpr": _LINES,
    "labelLineHeight": LINE_HEIGHT,
    "labelOffset": {"expr": f"(1 - length({_LINES})) * {LINE_HEIGHT / 2}"},
}
_TEXT = {
    "labelFontSize": 12,
    "labelColor": INK,
    "titleFontSize": 12,
    "titleFontWeight": 400,
    "titleColor": INK,
}
THEME = {
    "font": "Helvetica Neue, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "axis": _TEXT | {"gridColor": "#edf0f2", "domainColor": PALE, "tickColor": PALE, "titlePadding": 8},
    "axisQuantitative": {"tickCount": 5},
    "axisBand": {"ticks": False, "domain": False, "labelLimit": 0, "labelPadding": 6},
    "axisYBand": _WRAPPED,
    "legend": _TEXT | {"orient": "bottom", "title": None, "labelLimit": 0},
    "header": _TEXT | {"title": None},
    "title": {"fontSize": 13, "fontWeight": 600, "color": INK, "anchor": "start", "frame": "group"},
}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str = field(repr=False)
    drawing: Spec = field(repr=False)

    @property
    def spec(self) -> Spec:
        """The whole Vega-Lite specification, with its data."""
        params = [{"name": "lineLength", "value": LINE_LENGTH}]
        title = {"text": self.title, "fontSize": 15, "frame": "bounds", "offset": 12}
        return (
            {"config": THEME, "params": params, "description": self.title} | self.drawing | {"title": title}
        )

    def save(self, path: str | Path) -> Path:
        """Writes SVG or PNG, as the name ends."""
        import vl_convert

        path = Path(path)
        if path.suffix.lower() == ".svg":
            path.write_text(self._repr_svg_(), encoding="utf-8")
        elif path.suffix.lower() == ".png":
            path.write_bytes(vl_convert.vegalite_to_png(self.spec, scale=3, allowed_base_urls=[]))
        else:
            raise InputError(f"{path.name}: a chart is saved as .svg or .png.")
        return path

    def _repr_svg_(self) -> str:
        import vl_convert

        return vl_convert.vegalite_to_svg(self.spec, allowed_base_urls=[])
