"""What is done, and said, when the target is predicted perfectly for some rows."""

CERTAIN = 1e-6  # a row whose residual is smaller has no say in the fit
ALL_BUT_CERTAIN = 1e-4  # the faint penalty leaves a separated row a smaller residual
FAINT_PENALTY = 1e-8  # gives a separated fit one answer, whatever the order and names of columns and classes
SEPARATION = (
    "Separation in some or all fits, by {names}: the target is predicted perfectly for some rows, so coefficients "
    "have no finite value and predictions are overconfident. Use fewer features or, for classes, model=ridge."
)
