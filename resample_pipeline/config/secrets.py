"""Values read from the environment. They are used, and their `${oc.env:NAME}` is shown and saved in their place."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from resample_pipeline.config.keys import PATHS, RawConfig, section_at
from resample_pipeline.config.schema import Config
from resample_pipeline.errors import ResampleError
from resample_pipeline.saving import Reference, escaped, mapped
from resample_pipeline.usercode import is_users

SHORTEST_SECRET = 4  # characters; to hide "1" or "." would garble every message


class Secret(str):
    """Libraries quote a faulty value by its repr, often cut short."""

    shown: str

    def __repr__(self) -> str:
        return repr(self.shown)


@dataclass
class Secrets:
    trust: bool = False
    references: dict[str, str] = field(default_factory=dict, repr=False)  # by value

    def permit(self, call: str, context: object = "") -> None:
        """Lets a resolver run, and notes the variables that it may read, directly or through `context`."""
        if not self.trust:
            raise ResampleError(
                f'"{call[:100]}": by itself, a config may refer only to its own keys. If you trust it, add --trust '
                r"(trust=True in Python). For text, write \${."
            )
        for variable in re.findall(r"oc\.env\s*:\W*(\w+)", f"{call} {context}"):
            if len(value := os.environ.get(variable, "")) >= SHORTEST_SECRET:
                self.references[value] = f"${{oc.env:{variable}}}"

    def hidden(self, text: str) -> str:
        pattern = "|".join(map(re.escape, sorted(self.references, key=len, reverse=True)))
        return re.sub(pattern, lambda found: self.references[found[0]], text) if pattern else text

    @contextmanager
    def hiding(self) -> Iterator[None]:
        try:
            yield
        except ResampleError as error:
            if not self.references:
                raise
            error.args = (self.hidden(str(error)),)
            raise error from None

    def checked(self, config: RawConfig) -> Config:
        """Names and tags exist to be logged, so they never hold the value."""
        if not self.references:
            return Config.of(config)
        config = {
            key: mapped(value, str, self.hidden if key == "name" else self._marked) for key, value in config.items()
        }
        tracking, model = section_at(config, ("tracking",)), section_at(config, ("model",))
        tracking |= {key: mapped(tracking[key], str, self.hidden) for key in tracking.keys() & {"run_name", "tags"}}
        if not is_users(estimator := model.get("estimator")) and "${oc.env:" in repr(model):
            # What is saved no longer tells such jobs apart. As the user's own code, they are never reused.
            model["estimator"] = ":".join(str(estimator).rsplit(".", 1))
        checked = ConfigWithSecrets.of(config)
        checked._secrets = self
        return checked

    def _marked(self, text: str) -> str:
        secret = Secret(text)
        secret.shown = self.hidden(text)
        return text if secret.shown == text else secret

    def reference(self, text: str) -> str:
        if (hidden := self.hidden(text)) == text:
            return text
        return Reference(escaped(hidden).replace(r"\${oc.env:", "${oc.env:"))


class ConfigWithSecrets(Config):
    _secrets: Secrets

    def model_dump(self, **options: Any) -> dict[str, Any]:
        """Paths and an estimator's arguments become references. The results show the other settings anyway."""
        dumped = super().model_dump(**options)
        arguments = [("model", "estimator"), ("model", "steps"), ("model", "params")]
        for section, key in (*PATHS, *(arguments if "estimator" in (dumped["model"] or ()) else ())):
            dumped[section][key] = mapped(dumped[section][key], str, self._secrets.reference)
        return dumped
