"""Checks the dashboards against Grafana's published JSON schemas.

Usage: python grafana/validate.py DIR
DIR is the folder `jsonschema` of Grafana Labs' repository grafana-foundation-sdk.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft7Validator  # type: ignore[import-untyped]
from jsonschema.exceptions import best_match  # type: ignore[import-untyped]
from referencing import Registry
from referencing.jsonschema import DRAFT7


def main(folder: Path) -> int:
    registry: Registry[Any] = Registry().with_resources(
        (path.name, DRAFT7.create_resource(json.loads(path.read_text(encoding="utf-8"))))
        for path in folder.glob("*.jsonschema.json")
    )
    failed = False
    for path in sorted(Path(__file__).parent.glob("dashboards/*.json")):
        dashboard = json.loads(path.read_text(encoding="utf-8"))
        for place, value, schema, definition in parts(dashboard):
            reference = {"$ref": f"{schema}.jsonschema.json#/definitions/{definition}"}
            for error in Draft7Validator(reference, registry=registry).iter_errors(value):
                cause = best_match([error])
                print(f"{path.name}: {place}: {cause.json_path}: {cause.message}")
                failed = True
    return int(failed)


def parts(dashboard: dict[str, Any]) -> Iterator[tuple[str, Any, str, str]]:
    """The dashboard's own schema leaves a panel's options and queries to their plug-ins."""
    yield "dashboard", dashboard, "dashboard", "Dashboard"
    for panel in dashboard["panels"]:
        title, kind = panel["title"], panel["type"]
        yield title, panel["options"], kind, "Options"
        if custom := panel["fieldConfig"]["defaults"].get("custom"):
            yield title, custom, kind, "FieldConfig"
        for target in panel["targets"]:
            yield title, target, "prometheus", "Dataquery"


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
