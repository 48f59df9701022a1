"""What is done, and said, when the target is predicted perfectly for some rows."""

CERTAIN = 1e-6  # a row whose residual is smaller has no say in the fit
SEPARATION = (
    "Separation in some or all fits, by {names}: the target is predicted perfectly for some rows, so coefficients "
    "have no finite value and predictions are overconfident. Use fewer features or, for classes, model=ridge."
)
