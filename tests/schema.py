#!/usr/bin/env python3
"""Validate every built-in and documented rule file against the schema, with an independent validator."""

import json
import re
import sys
import tomllib
from pathlib import Path

from jsonschema import Draft7Validator

ROOT = Path(__file__).resolve().parent.parent
INVALID_TEXTS = [
    "[[rules]]",
    '[[rule]]\nname = "r"\nacton = "log"',
    '[[rule]]\nname = "r"\naction = "lgo"',
    '[[rule]]\nname = "r"\nwhen.tol = "Bash"',
    "[defaults]\ndebounce = 60",
    '[[test]]\nname = "t"\nsteps = [{ evnt = "Stop" }]',
]


def main() -> int:
    schema = json.loads((ROOT / "schema/hookrules.schema.json").read_text())
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    files = [
        path for directory in ("rules", "examples", "tests/fixtures") for path in (ROOT / directory).rglob("*.toml")
    ]
    valid_texts = [path.read_text() for path in files] + ['[[rule]]\nname = "r"\naction = "LOG"\non = "Invented"']
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        valid_texts += re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)

    errors = [
        f"{error.json_path}: {error.message}"
        for text in valid_texts
        for error in validator.iter_errors(tomllib.loads(text))
    ]
    errors += [f"accepted: {text!r}" for text in INVALID_TEXTS if validator.is_valid(tomllib.loads(text))]
    # The fixtures of a release are unmodified copies, and the schema file that they reference is not included.
    for path in (path for path in files if "released" not in path.relative_to(ROOT).parts):
        schema_reference = re.match(r"#:schema (.*)", path.read_text())
        if schema_reference and not (path.parent / schema_reference[1]).is_file():
            errors.append(f"{path} references the missing schema {schema_reference[1]}")
    print(
        "\n".join(errors) or f"schema: {len(valid_texts)} files accepted, {len(INVALID_TEXTS)} invalid files rejected"
    )
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
