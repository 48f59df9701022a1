"""A regression table as text, with no markup."""

import math
from dataclasses import dataclass, replace
from typing import Self

from resample_pipeline.results import Number

STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"))
DECIMALS, MOST_DECIMALS, LARGEST = 3, 10, 1e12


@dataclass(frozen=True)
class Cell:
    text: str = ""  # never the user's
    stars: str = ""

    def __str__(self) -> str:
        return self.text + self.stars


@dataclass(frozen=True)
class Row:
    name: str  # empty for the standard errors under a row of estimates
    cells: list[Cell]


@dataclass(frozen=True)
class Panel:
    title: str
    rows: list[Row]


@dataclass(frozen=True)
class Heading:
    number: str  # such as (1)
    name: str = ""

    def __str__(self) -> str:
        return f"{self.number} {self.name}".strip()


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[Heading]
    panels: list[Panel]  # the last has the sample's size and the fit
    note: str

    def with_columns(self, columns: slice) -> Self:
        """Without the rows that are then empty."""
        panels = []
        for panel in self.panels:
            rows = [Row(row.name, row.cells[columns]) for row in panel.rows]
            panels.append(Panel(panel.title, [row for row in rows if any(cell.text for cell in row.cells)]))
        return replace(self, headings=self.headings[columns], panels=panels)


def decimal(value: Number) -> str:
    """To three decimals, or as many more as two significant digits need."""
    if value is None:
        return "–"
    decimals = max(DECIMALS, 1 - math.floor(math.log10(abs(value)))) if value else DECIMALS
    return f"{value:z.{decimals}f}" if decimals <= MOST_DECIMALS and abs(value) < LARGEST else f"{value:.2e}"


def stars(p_value: Number) -> str:
    return next((marks for limit, marks in STARS if p_value is not None and p_value < limit), "")
