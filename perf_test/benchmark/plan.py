"""A plan: the reads that every reader of a case makes, in a file that C and Fortran can parse.

Its first line counts the loops. Each other line is one: the variable, 1 to read as double or 0 as
stored, the number of calls, the rank, and for each dimension the start, count, stride and the step
that each call adds to the start.

A reader takes `PLAN all|last CALLS FILE...` and prints the seconds from before the open to the
end of the first call, the seconds from there to after the close, and a CRC-32 of the values of
all calls or of the last. The clock stands still for the checksum.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

Index = tuple[slice, ...]


class Axis(NamedTuple):
    start: int = 0
    length: int = 1  # the count
    stride: int = 1
    step: int = 0

    def at_call(self, number: int) -> slice:
        start = self.start + number * self.step
        return slice(start, start + (self.length - 1) * self.stride + 1, self.stride)


@dataclass(frozen=True)
class Loop:
    variable: str
    axes: Sequence[Axis]
    calls: int = 1
    as_double: bool = False


@dataclass(frozen=True)
class Plan:
    loops: Sequence[Loop]

    @property
    def calls(self) -> int:
        return sum(loop.calls for loop in self.loops)

    def reads(self, limit: int | None = None) -> Iterator[tuple[Loop, Index]]:
        every = (
            (loop, tuple(axis.at_call(number) for axis in loop.axes))
            for loop in self.loops
            for number in range(loop.calls)
        )
        return islice(every, limit)

    def text(self) -> str:
        lines = (
            (loop.variable, int(loop.as_double), loop.calls, len(loop.axes), *chain(*loop.axes))
            for loop in self.loops
        )
        return f"{len(self.loops)}\n" + "".join(" ".join(map(str, line)) + "\n" for line in lines)

    @staticmethod
    def parse(text: str) -> "Plan":
        loops = []
        for variable, *words in map(str.split, text.splitlines()[1:]):
            as_double, calls, _, *numbers = map(int, words)
            axes = [Axis(*numbers[first : first + 4]) for first in range(0, len(numbers), 4)]
            loops.append(Loop(variable, axes, calls, bool(as_double)))
        return Plan(loops)


def everything(shape: Sequence[int]) -> list[Axis]:
    return [Axis(length=length) for length in shape]


def whole(shape: Sequence[int], variable: str = "tas", as_double: bool = False) -> Plan:
    return Plan([Loop(variable, everything(shape), as_double=as_double)])


def steps(shape: Sequence[int], times: range | None = None) -> Plan:
    """A call for each of `times`; by default, for each time step."""
    times = times or range(shape[0])
    time_axis = Axis(times.start, step=times.step)
    return Plan([Loop("tas", [time_axis, *everything(shape[1:])], len(times))])
