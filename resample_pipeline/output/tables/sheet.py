"""A table as cells of text."""

from dataclasses import dataclass, field
from typing import Literal

TEXT_COLUMNS = ("", "member", "selected", "job", "candidate", "term", "feature", "segment")  # the rest hold numbers


@dataclass
class Sheet:
    """A column that says nothing is left out."""

    title: str
    columns: dict[str, list[str]]
    strong: list[int] = field(default_factory=list)  # rows to stress
    caption: str = ""
    breaks: list[int] = field(default_factory=list)  # rows that start a section
    is_centred: bool = False

    def __post_init__(self) -> None:
        self.columns = {name: cells for name, cells in self.columns.items() if set(cells) - {"–", ""}}

    def alignment(self, name: str) -> Literal["left", "center", "right"]:
        if name in TEXT_COLUMNS:
            return "left"
        return "center" if self.is_centred else "right"

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))
