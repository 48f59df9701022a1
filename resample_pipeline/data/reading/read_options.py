"""The `data.read` section."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt

from resample_pipeline.settings import Name, Names, Settings


def as_tab(value: object) -> object:
    return "\t" if value in ("tab", r"\t") else value


Separator = Annotated[str, Field(min_length=1, max_length=1), BeforeValidator(as_tab)]


class ReadOptions(Settings):
    """What a file may leave ambiguous."""

    sheet: Name | None = None
    header: NonNegativeInt | None = None
    labels: NonNegativeInt | None = None
    footer: NonNegativeInt | None = None
    encoding: str | None = None
    separator: Separator | None = None
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    gaps: Names | None = None
