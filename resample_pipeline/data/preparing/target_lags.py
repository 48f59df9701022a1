"""The target of some steps before, as a term that a model adds to its design."""

from dataclasses import replace

from resample_pipeline.data.expressions import Call, Expression, Node, Variable
from resample_pipeline.data.preparing.roles import Roles
from resample_pipeline.data.reading.table import Table
from resample_pipeline.data.time_series.lags import Lag
from resample_pipeline.errors import ResampleError


def check_series(roles: Roles, table: Table, user: str) -> None:
    """Refuses a target that has no lags. `user` names what needs them."""
    for name in roles.observed_columns():
        Lag(name, 1).timeline(roles.settings, table, user)
    if roles.target and any(roles.lags[name].window > 1 for name in roles.target.columns() if name in roles.lags):
        raise ResampleError(f"{user} cannot lag a target that holds a rolling mean. Use model=linear, with lags.")


def earlier_target(
    roles: Roles, steps: int, *, season: int = 0, function: str | None = None
) -> tuple[Expression, dict[str, Lag]]:
    """With the lags that it is made of. `function` puts it on the scale of a fit, as log does."""
    assert roles.target
    lags = {}

    def earlier(node: Node) -> Node:
        if isinstance(node, Call):
            return replace(node, arguments=tuple(map(earlier, node.arguments)))
        if not isinstance(node, Variable):
            return node
        lag = roles.lags.get(node.name, Lag(node.name, 0))
        lag = replace(lag, steps=lag.steps + steps, season=season)
        lags[str(lag)] = lag
        return Variable(str(lag))

    root = earlier(roles.target.root)
    text = root.name if isinstance(root, Variable) else f"lag({roles.target.text}, {steps})"
    if function:
        text, root = f"{function}({text})", Call(function, (root,))
    return Expression("model", text, root), lags
