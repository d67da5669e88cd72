"""The geometry of a line plot, for a template to draw as SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 346, 10, 140
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200)
_TIME_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))


class Plot(NamedTuple):
    title: str
    last: str
    highest: str
    line: str
    area: str
    levels: list[tuple[float, str]]
    times: list[tuple[float, str]]


def plot(title: str, points: Sequence[tuple[float, float]]) -> Plot:
    span, highest = max(points[-1][0], 1), max(value for _, value in points)
    level = _round_step(max(highest, 3) / 3)
    levels = math.ceil(max(highest, 3) / level)
    every = next((step for step in _TIME_STEPS if span / step <= 4), math.ceil(span / 4 / 86400) * 86400)
    size, unit = next(each for each in _TIME_UNITS if every % each[0] == 0)

    def x(seconds: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * seconds / span, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / (levels * level), 1)

    line = " ".join(f"{x(seconds)},{y(value)}" for seconds, value in points)
    return Plot(
        title,
        _exact(points[-1][1]),
        _exact(highest),
        line,
        f"{_LEFT},{_BOTTOM} {line} {x(points[-1][0])},{_BOTTOM}",
        [(y(at * level), _short(at * level)) for at in range(levels + 1)],
        [(x(at), f"{at // size} {unit}" if at else "0") for at in range(0, int(span) + 1, every)],
    )


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(each * power for each in (1, 2, 5, 10) if each * power >= least)


def _exact(value: float) -> str:
    return f"{value:,.1f}" if value < 100 and value % 1 else f"{value:,.0f}"


def _short(value: float) -> str:
    size, mark = next(each for each in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (0, "")) if value >= each[0])
    return f"{value / (size or 1):g}{mark}"
