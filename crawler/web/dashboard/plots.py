"""The geometry of a line plot, for a template to draw as SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

# The edges of the plotted area, within the viewBox of the `figure` macro in parts.html.
_LEFT = 44
_RIGHT = 346
_TOP = 10
_BOTTOM = 140

_MOST_VALUE_STEPS = 3
_MOST_TIME_STEPS = 4
_DAY = 86400
_TIME_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200)
_TIME_UNITS = {"d": _DAY, "h": 3600, "min": 60, "s": 1}
_MAGNITUDES = {"G": 1e9, "M": 1e6, "k": 1e3}


class Tick(NamedTuple):
    """A labelled place on an axis."""

    position: float
    label: str


class Plot(NamedTuple):
    """A plot that is ready to draw."""

    title: str
    last: str  # The last value, in words.
    highest: str
    line: str  # The `points` of an SVG polyline.
    area: str  # Those of the polygon under it.
    value_ticks: list[Tick]
    time_ticks: list[Tick]


def plot(title: str, points: Sequence[tuple[float, float]]) -> Plot:
    """Lay out some points, each of seconds and a value, in order of time."""
    last_seconds, last_value = points[-1]
    highest = max(value for _, value in points)
    duration = max(last_seconds, 1)
    tick_values = _tick_values(highest)

    def x(seconds: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * seconds / duration, 1)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * value / tick_values[-1], 1)

    line = " ".join(f"{x(seconds)},{y(value)}" for seconds, value in points)
    time_step = _time_step(duration)
    tick_times = range(0, int(duration) + 1, time_step)
    return Plot(
        title=title,
        last=_in_full(last_value),
        highest=_in_full(highest),
        line=line,
        area=f"{_LEFT},{_BOTTOM} {line} {x(last_seconds)},{_BOTTOM}",
        value_ticks=[Tick(y(value), _abbreviated(value)) for value in tick_values],
        time_ticks=[Tick(x(seconds), _time_label(seconds, time_step)) for seconds in tick_times],
    )


def _tick_values(highest: float) -> list[float]:
    """Evenly spaced round numbers, from 0 to the first that is at least `highest`."""
    top = max(highest, _MOST_VALUE_STEPS)  # So that no step is a fraction.
    step = _round_up(top / _MOST_VALUE_STEPS)
    steps = math.ceil(top / step)
    return [number * step for number in range(steps + 1)]


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= value)


def _time_step(duration: float) -> int:
    for step in _TIME_STEPS:
        if duration / step <= _MOST_TIME_STEPS:
            return step
    return math.ceil(duration / _MOST_TIME_STEPS / _DAY) * _DAY


def _time_label(seconds: int, step: int) -> str:
    """In the largest unit that the step is a whole number of."""
    if not seconds:
        return "0"
    unit = next(unit for unit, size in _TIME_UNITS.items() if step % size == 0)
    return f"{seconds // _TIME_UNITS[unit]} {unit}"


def _in_full(value: float) -> str:
    has_fraction = value % 1 != 0
    decimals = 1 if has_fraction and value < 100 else 0
    return f"{value:,.{decimals}f}"


def _abbreviated(value: float) -> str:
    for suffix, size in _MAGNITUDES.items():
        if value >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"
