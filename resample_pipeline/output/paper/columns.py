"""One fitted model, as a column of the table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from resample_pipeline.output.paper.table import Cell, Heading, decimal, stars
from resample_pipeline.output.text import answers, words
from resample_pipeline.results import Estimate, Json, Number, Params, Run

COEFFICIENTS, ODDS_RATIOS, RATE_RATIOS = "Coefficients", "Odds ratios", "Rate ratios"
EFFECTS, PREDICTIONS, STATISTICS = "Average marginal effects", "Predictions", "Statistics"
PANELS = (COEFFICIENTS, ODDS_RATIOS, RATE_RATIOS, EFFECTS, PREDICTIONS, STATISTICS)
FIT = {
    "r2": "R²",
    "r2_within": "Within R²",
    "sigma": "Residual SE",
    "group_sd": "SD of group intercepts",
    "icc": "ICC",
    "log_likelihood": "Log likelihood",
}
BRACKETED = ("ratio", "prediction", "statistic")  # the kinds that are shown with an interval
STARRED = ("coefficient", "effect", "ratio")  # the others, such as a mean, need have no null to test
NO_ERRORS = "none, as classical ones do not hold here (set uncertainty=bootstrap)"
BLANK = Cell()
ROUNDING = 1e-9  # of a standard error: an estimate under that is 0


class Entry(NamedTuple):
    """An estimate, over what is known of its precision."""

    estimate: Cell = BLANK
    se: Cell = BLANK
    bracketed: Cell = BLANK  # an interval, or else a permutation test's p-value


@dataclass(frozen=True)
class Column:
    run: Run
    params: Params  # of the candidate
    heading: Heading

    @cached_property
    def estimates(self) -> list[Estimate]:
        return [row for row in self.run.estimates if row.params == self.params]

    @cached_property
    def entries(self) -> dict[str, dict[str, Entry]]:
        """By panel and name."""
        panels: dict[str, dict[str, Entry]] = {panel: {} for panel in PANELS}
        for row in self.estimates:
            if place := self._place(row):
                panel, name = place
                panels[panel][name] = self._entry(row)
        return panels

    def _place(self, row: Estimate) -> tuple[str, str] | None:
        """The points of a curve have none: they are a picture."""
        argument = row.term.partition("(")[2].removesuffix(")")
        match row.kind:
            case "coefficient":
                return COEFFICIENTS, row.term
            case "ratio":
                return ODDS_RATIOS if self.run.data.classes else RATE_RATIOS, argument
            case "effect":
                return EFFECTS, argument
            case "prediction":
                return (PREDICTIONS, row.term) if row.term in self.run.config["at"] else None
            case "statistic":
                return STATISTICS, row.term

    def _entry(self, row: Estimate) -> Entry:
        se, p_value = self._se_and_p(row)
        is_zero = se and row.estimate and abs(row.estimate) < ROUNDING * se
        estimate = decimal(0 if is_zero else row.estimate)
        if se is None:
            return Entry(Cell(estimate, stars(p_value)), BLANK, Cell(f"[p = {decimal(p_value)}]") if p_value else BLANK)
        has_interval = row.kind in BRACKETED and row.ci_low is not None
        return Entry(
            Cell(estimate, stars(p_value) if row.kind in STARRED else ""),
            BLANK if row.kind == "ratio" else Cell(f"({decimal(se)})"),
            Cell(f"[{decimal(row.ci_low)}, {decimal(row.ci_high)}]") if has_interval else BLANK,
        )

    def _se_and_p(self, row: Estimate) -> tuple[Number, Number]:
        is_by_formula = self._is_classical and not self.run.drawing
        return (row.se_model, row.p_model) if is_by_formula else (row.se, row.p_value)

    @cached_property
    def _covariance(self) -> str:
        sections = (self.run.config[section] for section in ("resampling", "uncertainty"))
        return next(filter(None, (section.get("covariance") for section in sections)), "")

    @cached_property
    def _is_classical(self) -> bool:
        """Whether the run's SEs are the classical ones, or it has none and the model's own hold for its rows."""
        data, summary = self._data, self.run.data
        if data["weights"] or summary.filled:
            return False
        if self.run.drawing:
            return self._covariance == "model"
        allows_for_groups = "group_sd" in self._fit
        return not ((data["group"] and not allows_for_groups) or data["time"] or summary.copies)

    @property
    def _data(self) -> dict[str, Json]:
        return dict(self.run.config["data"])

    @cached_property
    def _fit(self) -> dict[str, float]:
        fit = next((vars(fit) for fit in self.run.fits if fit.params == self.params), {})
        return {key: fit[key] for key in FIT if fit.get(key) is not None}

    @property
    def outcome(self) -> str:
        summary, transform = self.run.data, (self.run.config["model"] or {}).get("transform", "none")
        if len(summary.classes) == 2:
            return f"{summary.target} = {summary.positive}"
        name = summary.target or ""
        return name if transform == "none" else f"{transform}({name})"

    def sizes(self) -> Iterator[tuple[str, str]]:
        yield "N", str(self.run.data.rows)
        if groups := self.run.data.groups:
            yield f"Groups ({self._data['group']})", str(groups)
        if strata := self.run.data.strata:
            yield f"Strata ({self._data['strata']})", str(strata)

    def fit(self) -> Iterator[tuple[str, str]]:
        return ((FIT[key], decimal(value)) for key, value in self._fit.items())

    def held_out(self) -> Iterator[tuple[str, str]]:
        return ((f"Held-out {row.metric}", decimal(row.value)) for row in answers.assessments(self.run))

    def method(self) -> dict[str, str | None]:
        """For the note."""
        data, run = self._data, self.run
        has_intervals = any(row.kind in BRACKETED and row.ci_low is not None for row in self.estimates)
        return {
            "Outcome": self.outcome,
            "Model": words.model_name(run),
            "Sample": data.get("where"),
            "Missing values": f"{run.data.filled:,} filled" if run.data.filled else "",
            "Weights": data["weights"],
            "Exposure": data.get("exposure"),
            **self._errors(),
            "Intervals in brackets": words.level(run) if has_intervals else "",
            "Held-out error": run.scheme if run.selected else "",
        }

    def _errors(self) -> dict[str, str]:
        errors, p_values = zip(*map(self._se_and_p, self.estimates), strict=True)
        drawing = re.sub(r" × ([\d,]+)$", r", \1 draws", self.run.drawing or "")
        if all(se is None for se in errors):
            is_test = any(p is not None for p in p_values)
            return {"p-values in brackets": drawing} if is_test else {"Standard errors": "" if drawing else NO_ERRORS}
        if self._covariance.startswith("cr") and self._data["group"]:
            drawing += f", clustered by {self._data['group']}"
        return {"Standard errors in parentheses": "classical" if self._is_classical else drawing}
