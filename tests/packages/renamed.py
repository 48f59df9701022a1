"""Every built-in member again, under a name and a class that say nothing of the original."""

from dataclasses import asdict

from pydantic import create_model

from resample_pipeline.metrics import METRICS
from resample_pipeline.metrics.base import Metric
from resample_pipeline.models import FAMILIES
from resample_pipeline.schemes import SCHEMES


class OtherMetric(Metric):
    pass


for group, registry in {"models": FAMILIES, "schemes": SCHEMES}.items():
    for name in registry.built_in:
        title = f"{group}_{name[::-1]}"
        globals()[title] = create_model(title, __base__=registry[name], __module__=__name__, name=(str, title))
for name in METRICS.built_in:
    title = f"metrics_{name[::-1]}"
    globals()[title] = OtherMetric(**asdict(METRICS[name]) | {"name": title})
