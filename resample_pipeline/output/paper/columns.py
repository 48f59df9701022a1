"""One fitted model, as a column of the table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from resample_pipeline.output import answers, words
from resample_pipeline.output.paper.table import Cell, Heading, decimal, stars
from resample_pipeline.results import Estimate, Json, Number, Params, Run

COEFFICIENTS, ODDS_RATIOS, RATE_RATIOS = "Coefficients", "Odds ratios", "Rate ratios"
EFFECTS, PREDICTIONS, STATISTICS = "Average marginal effects", "Predictions", "Statistics"
PANELS = (COEFFICIENTS, ODDS_RATIOS, RATE_RATIOS, EFFECTS, PREDICTIONS, STATISTICS)
FIT = {"r2": "R²", "sigma": "Residual SE", "group_sd": "SD of group intercepts", "icc": "ICC"}
ROUNDING = 1e-9  # of a standard error: an estimate under that is 0


@dataclass(frozen=True)
class Entry:
    """An estimate, over its standard error, interval or p-value."""

    above: Cell
    below: Cell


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
                panels[panel][name] = self._entry(row, is_ratio=panel in (ODDS_RATIOS, RATE_RATIOS))
        return panels

    def _place(self, row: Estimate) -> tuple[str, str] | None:
        """The points of a curve have none: they are a picture."""
        if row.kind == "coefficient":
            return COEFFICIENTS, row.term
        if row.kind == "statistic":
            return STATISTICS, row.term
        if row.kind == "prediction" and row.term in self.run.config["at"]:
            return PREDICTIONS, row.term
        if match := re.fullmatch(r"effect\((.*)\)", row.term, re.DOTALL):
            return EFFECTS, match[1]
        if match := re.fullmatch(r"exp\((.*)\)", row.term, re.DOTALL):
            return ODDS_RATIOS if self.run.data.classes else RATE_RATIOS, match[1]
        return None

    def _entry(self, row: Estimate, *, is_ratio: bool) -> Entry:
        se, p_value = self._se_and_p(row)
        is_zero = se and row.estimate and abs(row.estimate) < ROUNDING * se
        above = Cell(decimal(0 if is_zero else row.estimate), stars(p_value))
        if is_ratio and row.ci_low is not None:
            return Entry(above, Cell(f"[{decimal(row.ci_low)}, {decimal(row.ci_high)}]"))
        if se is not None:
            return Entry(above, Cell(f"({decimal(se)})"))
        return Entry(above, Cell("" if p_value is None else f"[p = {decimal(p_value)}]"))

    def _se_and_p(self, row: Estimate) -> tuple[Number, Number]:
        if self._is_classical and row.se_model is not None and (row.kind == "coefficient" or not self.run.drawing):
            return row.se_model, row.p_model
        return row.se, row.p_value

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
    def absorbed(self) -> list[str]:
        return list(self._data.get("absorb") or [])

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

    def fit(self) -> Iterator[tuple[str, str]]:
        yield from ((FIT[key], decimal(value)) for key, value in self._fit.items())
        yield from ((f"Held-out {row.metric}", decimal(row.value)) for row in answers.assessments(self.run))

    def method(self) -> dict[str, str | None]:
        """For the note."""
        data, run = self._data, self.run
        has_ratios = any(self.entries[panel] for panel in (ODDS_RATIOS, RATE_RATIOS))
        return {
            "Outcome": self.outcome,
            "Model": words.model_name(run),
            "Sample": data.get("where"),
            "Weights": data["weights"],
            "Exposure": data.get("exposure"),
            "Strata": data.get("strata"),
            **self._errors(),
            "Intervals in brackets": words.level(run)
            if has_ratios and any(row.ci_low for row in self.estimates)
            else "",
            "Held-out error": run.scheme if run.selected else "",
        }

    def _errors(self) -> dict[str, str]:
        errors, p_values = zip(*map(self._se_and_p, self.estimates), strict=True)
        drawing = re.sub(r" × ([\d,]+)$", r", \1 draws", self.run.drawing or "")
        if all(se is None for se in errors):
            return {"p-values in brackets": drawing} if any(p is not None for p in p_values) else {}
        if self._covariance.startswith("cr") and self._data["group"]:
            drawing += f", clustered by {self._data['group']}"
        is_classical = self._is_classical and all(row.se_model is not None for row in self.estimates)
        return {"Standard errors in parentheses": drawing if drawing and not is_classical else "classical"}
