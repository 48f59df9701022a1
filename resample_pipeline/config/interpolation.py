"""Fills in `${...}`. OmegaConf reads it and runs its resolvers; the look-ups are ours, to hold limits and trust."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from resample_pipeline.config.keys import Key, RawConfig, split_key, value_at
from resample_pipeline.config.limits import MOST_DEPTH, MOST_TYPED, Budget, checked_copy
from resample_pipeline.config.merging import completed
from resample_pipeline.config.options import PendingPath, anchored
from resample_pipeline.config.schema import Config
from resample_pipeline.config.secrets import Secrets
from resample_pipeline.errors import ResampleError
from resample_pipeline.saving import escaped

if TYPE_CHECKING:
    from omegaconf import DictConfig

HINT = r"A reference looks like ${data.target}. For text, write \${."


@dataclass
class Resolver:
    secrets: Secrets
    budget: Budget = field(default_factory=lambda: Budget("config"))
    read: set[str] = field(default_factory=set)  # the top-level keys that have been referred to

    def resolved(self, config: RawConfig, value: object, key: Key, followed: tuple[Key, ...] = ()) -> object:
        """`value` stands at `key`, and `followed` lists the references that led there."""
        if followed:
            self.budget.spend(value, len(key))
        if isinstance(value, dict):
            return {name: self.resolved(config, item, (*key, name), followed) for name, item in value.items()}
        if isinstance(value, list) and (followed or any(isinstance(item, str | list | dict) for item in value)):
            return [self.resolved(config, item, (*key, str(place)), followed) for place, item in enumerate(value)]
        if not isinstance(value, str) or "${" not in value:
            return value
        from omegaconf.errors import OmegaConfBaseException
        from omegaconf.grammar_visitor import GrammarVisitor

        def look_up(name: str, memo: object) -> object:
            return self._look_up(config, name, key, followed)

        def call(name: str, args: tuple[object, ...], args_str: tuple[str, ...]) -> object:
            return self._call(config, key, name, args, args_str)

        try:
            found = GrammarVisitor(look_up, call, None).visit(_parsed(value))  # type: ignore[arg-type]
        except (OmegaConfBaseException, RecursionError):
            raise ResampleError(f'{".".join(key)}: "{value[:100]}" cannot be read. {HINT}') from None
        return anchored(found, value.folder) if isinstance(value, PendingPath) else found

    def unwrapped(self, node: "DictConfig") -> RawConfig:
        """Part of a larger config is resolved now, as it may refer to the rest."""
        from omegaconf import OmegaConf

        whole = checked_copy(OmegaConf.to_container(node._get_root()), "config")  # type: ignore[arg-type]
        key = tuple(re.findall(r"[^.\[\]]+", node._get_full_key(None)))
        return dict(escaped(self.resolved(whole, value_at(whole, key), key))) if key else whole

    def _look_up(self, config: RawConfig, name: str, key: Key, followed: tuple[Key, ...]) -> object:
        """A name that starts with dots is relative to `key`. A key that is not set has its default."""
        dots = len(name) - len(name.lstrip("."))
        target = (*(key[:-dots] if dots else ()), *re.findall(r"[^.\[\]]+", name))
        if value_at(config, target) is None and value_at(config, dotted := split_key(".".join(target))) is not None:
            target = dotted
        if target in followed or len(followed) >= MOST_DEPTH:
            raise ResampleError(
                f'"${{{name}}}": this leads back to itself, or past the limit of {MOST_DEPTH} references.'
            )
        followed = (*followed, target)
        self.read.update(target[:1])
        for length in range(1, len(target) + 1):  # a section on the way may itself be a reference
            value = value_at(config, target[:length], absent=self)
            if value is not self and (length == len(target) or isinstance(value, str)):
                value = value_at(self.resolved(config, value, target[:length], followed), target[length:], absent=self)
                break
        if value is self and (value := value_at(_defaults(config), target)) is None:
            raise ResampleError(f'"${{{name}}}": the config has no value for {name}. Set it, or correct the name.')
        return value

    def _call(self, config: RawConfig, key: Key, name: str, args: tuple[object, ...], typed: tuple[str, ...]) -> object:
        from omegaconf import DictConfig, OmegaConf

        reads_config = name != "oc.env"
        self.secrets.permit(call := f"${{{name}:{','.join(map(str, args))}}}", config if reads_config else "")
        if not (resolver := OmegaConf._get_resolver(name)):
            raise ResampleError(f'{".".join(key)}: there is no resolver "{name}". {HINT}')
        try:
            root = DictConfig(config if reads_config else {}, flags={"allow_objects": True})
            found = resolver(root, OmegaConf.select(root, ".".join(key[:-1]), default=root), root, args, typed)
            return OmegaConf.to_object(found) if OmegaConf.is_config(found) else found
        except Exception as error:
            raise ResampleError(f"{'.'.join(key)}: {call} failed: {error}") from None


@cache
def _parsed(text: str) -> object:
    from omegaconf.grammar_parser import parse

    if len(text) > MOST_TYPED:
        raise ResampleError(f'"{text[:100]}": text with ${{...}} is past the limit of {MOST_TYPED:,} characters.')
    return parse(text)


def _defaults(config: RawConfig) -> RawConfig:
    known = {key: value for key, value in _without_references(config).items() if key in Config.model_fields}
    try:
        return Config.of(completed(known)).model_dump()
    except ResampleError:
        return {}


def _without_references(config: RawConfig) -> RawConfig:
    return {
        key: _without_references(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if isinstance(value, dict) or not re.search(r"(?<!\\)\$\{", str(value))
    }
