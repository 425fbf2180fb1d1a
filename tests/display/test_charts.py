from xml.etree import ElementTree

import pytest

from thinkmeter.display import charts
from thinkmeter.display.charts import Axis, Point


def shapes(chart, tag):
    return [shape.attrib for shape in ElementTree.fromstring(chart.svg).iter(tag)]


def test_bars_are_in_proportion_and_names_stay_text():
    chart = charts.bars("<b>", [("</svg>\x00", [1, 3]), ("b", [2, 0])], str, ["x", "&"])
    one, three, two = (float(rect["width"]) for rect in shapes(chart, "rect"))
    assert (three / one, two / one) == pytest.approx((3, 2), rel=0.01)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("values", [[0], [5], [1e-7, 3e-7], [0, 1, 40_000], [10, 100, 1_000]])
def test_points_stay_inside_the_frame(values, log):
    points = [Point(value, value, value / 2, value * 2) for value in values]
    circles = shapes(charts.lines("t", {"a": points}, Axis("x", str, log), Axis("y", str)), "circle")
    assert len(circles) == len(values)
    assert all(
        charts.LEFT <= float(c["cx"]) <= charts.RIGHT and charts.TOP <= float(c["cy"]) <= charts.BOTTOM for c in circles
    )
