"""Data drawn from a truth that the config states."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from resample_pipeline.arrays import Floats, Ints
from resample_pipeline.data.expressions import Call, Value, Variable, expit, parse
from resample_pipeline.errors import ResampleError, suggest
from resample_pipeline.settings import Name, Settings

KEY = "data.simulate"
DISTRIBUTIONS = {"normal": ("mean", "sd"), "uniform": ("low", "high"), "exponential": ("mean",), "bernoulli": ("p",)}
MOST_CELLS = 2 * 10**8


class Groups(Settings):
    count: Annotated[int, Field(ge=2)]
    sd: Annotated[float, Field(ge=0)] = 1
    share: Annotated[float, Field(ge=0, le=1)] = 0


class Simulation(Settings):
    n: Annotated[int, Field(ge=2)] = 100
    features: dict[Name, Name] = {}
    mean: Name | None = None
    probability: Name | None = None
    noise: float | str | None = None  # 1, where there is a mean
    groups: Groups | None = None
    ar: Annotated[float, Field(gt=-1, lt=1)] | None = None

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.mean is not None and self.probability is not None:
            raise ValueError("mean is for a numeric target and probability for two classes. Keep one.")
        if self.noise is not None and self.mean is None:
            raise ValueError("noise is the spread of the target round its mean. Set mean, or remove noise.")
        if not self.features and not self.has_target:
            raise ValueError("there is nothing to draw. Set features, and mean or probability.")
        if taken := self.features.keys() & {*self.roles().values()}:
            raise ValueError(f'the feature "{min(taken)}" has the name of a column that is added. Rename it.')
        if self.groups and self.groups.count > self.n:
            raise ValueError(f"groups.count is {self.groups.count:,}, and n gives only {self.n:,} rows.")
        if self.n * (len(self.features) + 3) > MOST_CELLS:
            raise ValueError(f"n is {self.n:,}, which is past the limit of {MOST_CELLS:,} numbers in all.")
        return self

    @property
    def has_target(self) -> bool:
        return self.mean is not None or self.probability is not None

    def roles(self) -> dict[str, str]:
        """The columns that it adds, by their role."""
        added = {
            "target": self.has_target and "y",
            "group": self.groups and "group",
            "time": self.ar is not None and "time",
        }
        return {role: name for role, name in added.items() if isinstance(name, str)}


@dataclass(frozen=True, eq=False)
class World:
    """Rows of a simulation. Everything random is a standard normal, which a distribution then reshapes.

    With `is_series` the normals are AR(1) along the rows. Otherwise they are a fresh sample: evenly spaced
    quantiles in random order, which leaves little Monte Carlo error.
    """

    simulation: Simulation
    times: Ints
    groups: Ints | None  # None makes each row a new group's
    rows_rng: np.random.Generator
    groups_rng: np.random.Generator
    is_series: bool

    @classmethod
    def sample(cls, simulation: Simulation, rng: np.random.Generator) -> Self:
        rows = np.arange(simulation.n)
        groups = rows * simulation.groups.count // simulation.n if simulation.groups else None
        rows_rng, groups_rng = rng.spawn(2)
        return cls(simulation, rows + 1, groups, rows_rng, groups_rng, is_series=True)

    def _normal(self) -> Floats:
        from scipy.special import ndtri

        count, ar = len(self.times), self.simulation.ar
        if not self.is_series:
            quantiles = ndtri((self.rows_rng.permutation(count) + 0.5) / count)
            return np.asarray(quantiles / quantiles.std())
        values = self.rows_rng.standard_normal(count)
        if ar:
            from scipy.signal import lfilter

            values[1:] *= np.sqrt(1 - ar**2)
            values = lfilter([1], [1, -ar], values)
        return values

    def _shared_normal(self, groups: Groups) -> Floats:
        return self._normal() if self.groups is None else self.groups_rng.standard_normal(groups.count)[self.groups]

    def _draw(self, key: str, call: Call, arguments: list[Value]) -> Value:
        from scipy.special import ndtr

        z, groups = self._normal(), self.simulation.groups
        if groups:
            z = np.sqrt(1 - groups.share) * z + np.sqrt(groups.share) * self._shared_normal(groups)
        match call.function, arguments:
            case "normal", [mean, sd] if np.all(sd >= 0):
                return mean + sd * z
            case "uniform", [low, high] if np.all(low <= high):
                return low + (high - low) * ndtr(z)
            case "exponential", [mean] if np.all(mean > 0):
                return -mean * np.log(ndtr(-z))
            case "bernoulli", [share] if np.all((share >= 0) & (share <= 1)):
                return 1.0 * (ndtr(z) < share)
        raise ResampleError(f"{key}: {call.text} is not a distribution, as its arguments are out of range.")

    def _evaluate(self, text: str, key: str, columns: dict[str, Floats], *, random: bool = False) -> Floats:
        def find(name: str, _: str) -> str:
            if name not in columns:
                raise ResampleError(f'{key}: "{name}" is no feature that comes before it. {suggest(name, columns)}')
            return name

        def resolve(node: Variable | Call) -> Value:
            if isinstance(node, Variable):
                return columns[node.name]
            return self._draw(key, node, [np.add(expression.evaluate(resolve, part), 0.0) for part in node.arguments])

        expression = parse(text, key, DISTRIBUTIONS if random else {}, find)
        try:
            values = np.zeros(len(self.times)) + expression.evaluate(resolve)
        except TypeError:
            raise expression.refuse("text stands where a number should.") from None
        if not np.isfinite(values).all():
            raise expression.refuse("some rows give no finite number.")
        return np.asarray(values)

    @cached_property
    def columns(self) -> dict[str, Floats]:
        columns: dict[str, Floats] = {} if self.simulation.ar is None else {"time": self.times.astype(float)}
        for name, text in self.simulation.features.items():
            columns[name] = self._evaluate(text, f"{KEY}.features.{name}", columns, random=True)
        return columns

    def truth(self, columns: dict[str, Floats]) -> Floats:
        """The mean or the probability, before any group's effect."""
        simulation = self.simulation
        if simulation.mean is not None:
            return self._evaluate(simulation.mean, f"{KEY}.mean", columns)
        values = self._evaluate(str(simulation.probability), f"{KEY}.probability", columns)
        if values.min() < 0 or values.max() > 1:
            raise ResampleError(
                f'{KEY}.probability: "{simulation.probability}" runs from {values.min():.3g} to {values.max():.3g}, '
                "and must stay within 0 and 1. Wrap it in expit()."
            )
        return values

    def target(self) -> tuple[Floats, Floats]:
        """What can be known of each row's target, and its noise. For classes: a probability, and a uniform draw.

        A group's effect is known for the groups at hand and noise for new ones. For classes it moves the log odds.
        """
        from scipy.special import logit, ndtr

        simulation, centre = self.simulation, self.truth(self.columns)
        sd = simulation.groups.sd if simulation.groups else 0
        effects = sd * self._shared_normal(simulation.groups) if simulation.groups else 0
        if simulation.probability is not None:
            if sd and self.groups is None:
                nodes, weights = np.polynomial.hermite_e.hermegauss(30)
                centre = expit(logit(centre)[:, None] + sd * nodes) @ weights / weights.sum()
            elif sd:
                centre = expit(logit(centre) + effects)
            return centre, ndtr(self._normal())
        spread = self._evaluate(str(1 if simulation.noise is None else simulation.noise), f"{KEY}.noise", self.columns)
        if spread.min() < 0:
            raise ResampleError(
                f"{KEY}.noise: a standard deviation cannot be below 0, and this one reaches {spread.min():.3g}."
            )
        noise = spread * self._normal()
        return (centre, noise + effects) if self.groups is None else (centre + effects, noise)

    def frame(self) -> pd.DataFrame:
        """Without the target."""
        if not (groups := self.simulation.groups):
            return pd.DataFrame(self.columns)
        labels = np.full(len(self.times), groups.count) if self.groups is None else self.groups
        return pd.DataFrame(self.columns | {"group": labels + 1})


def simulate(simulation: Simulation, rng: np.random.Generator) -> pd.DataFrame:
    world = World.sample(simulation, rng)
    frame = world.frame()
    if simulation.has_target:
        centre, noise = world.target()
        frame["y"] = centre + noise if simulation.probability is None else 1 * (noise < centre)
    return frame
