"""A JSON Schema of config files, made from the config's own types, for editors to complete and check."""

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from resample_pipeline.config.catalogue import GROUPS
from resample_pipeline.config.keys import SHORTHANDS
from resample_pipeline.config.schema import REGISTRIES, Config

TEXT = {"type": "string"}
REFERENCE = {"type": "string", "pattern": r"\$\{"}


class AsTyped(GenerateJsonSchema):
    """A file may give one value for a list, a range in words, and a number for a name."""

    def list_schema(self, schema: core_schema.ListSchema) -> JsonSchemaValue:
        listed = super().list_schema(schema)
        return {"anyOf": [listed, listed["items"], {"type": "string", "pattern": r"^\s*(range|linspace|logspace)\("}]}

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        typed = super().default_schema(schema)
        default = {"default": typed.pop("default")} if "default" in typed else {}
        return {"anyOf": [typed, REFERENCE, {"type": "null"}], **default}

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def editor_schema() -> JsonSchemaValue:
    members = {section: dict(registry.items()) for section, registry in REGISTRIES.items()}
    models: dict[type[BaseModel], None] = dict.fromkeys(
        [Config, *(member for classes in members.values() for member in classes.values())]
    )
    references, schema = models_json_schema([(model, "validation") for model in models], schema_generator=AsTyped)
    definitions = schema["$defs"]
    for definition in definitions.values():
        definition.pop("required", None)  # a file needs only what differs, and the rest may come from elsewhere
        definition.pop("description", None)
    top = definitions.pop("Config")
    for section, classes in members.items():
        cases = [
            {
                "if": {"type": "object", "required": ["name"], "properties": {"name": {"const": name}}},
                "then": references[member, "validation"],
            }
            for name, member in classes.items()
        ]
        named = {"type": "object", "properties": {"name": {"enum": list(classes)}}, "allOf": cases}
        top["properties"][section] = {"anyOf": [named, {"type": ["string", "null"], "examples": list(classes)}]}
    for section in {*SHORTHANDS, *GROUPS} - {*REGISTRIES}:
        top["properties"][section]["anyOf"].append({"type": ["string", "boolean", "integer", "array"]})
    top["properties"] |= {"sweep": {"type": "object"}, "defaults": {"type": "array"}, "experiment": TEXT}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **top,
        "title": "resample-pipeline",
        "$defs": definitions,
    }
