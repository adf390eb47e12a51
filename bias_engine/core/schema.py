"""The JSON Schema of a stored run."""

import json

from pydantic.json_schema import models_json_schema

from bias_engine.core.result import REPORT_FORMAT, ObservationLine, Report


def schema_text() -> str:
    """The schema of `report.json`. That of a line of observations is its `#/$defs/ObservationLine`."""
    _, shared = models_json_schema([(Report, "serialization"), (ObservationLine, "serialization")])
    definitions = shared["$defs"]
    report = definitions.pop("Report")
    report["properties"]["format"] = {"enum": list(range(1, REPORT_FORMAT + 1))}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **report,
        "title": f"Bias Engine report, formats 1 to {REPORT_FORMAT}",
        "description": "report.json. Each line of an observations file is a #/$defs/ObservationLine. "
        "Later versions may add fields.",
        "required": ["format", *report["required"]],
        "$defs": definitions,
    }
    return json.dumps(schema, indent=2)
