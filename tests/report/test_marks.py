import re

from decursus.report.charts.chart import Chart
from decursus.report.charts.marks import pushes


def height(names):
    drawing = pushes(dict.fromkeys(names, 1.0), "Effect", ["Up", "Down"])
    return int(re.search(r'<svg[^>]* height="(\d+)"', Chart("", "", drawing)._repr_svg_())[1])


def test_one_long_name_barely_stretches_a_chart_but_many_get_their_room():
    short = [f"input {number}" for number in range(10)]
    long = [f"{name} at admission (hour): 06:00-11:59 (usual 18:00-23:59)" for name in short]
    assert height([long[0], *short[1:]]) < 1.15 * height(short)
    assert height(long) > 10 * 2 * 14  # two lines of 14 pixels for each
