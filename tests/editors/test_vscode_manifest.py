"""The extension's package.json agrees with the server."""

import json
import re
from dataclasses import fields
from typing import get_args

import pytest

from reflexion_engine.settings import Isolation, Settings
from reflexion_engine.settings import TestRunner as Runner
from reflexion_sandbox.project_setup import Service
from reflexion_server import __version__
from tests.editors.drivers.code_server import EXTENSION

MANIFEST = json.loads((EXTENSION / "package.json").read_text())
DECLARED = {
    key: declaration
    for group in MANIFEST["contributes"]["configuration"]
    for key, declaration in group["properties"].items()
}
JSON_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    str | None: "string",
    int | None: ["integer", "null"],
    float | None: ["number", "null"],
    tuple[str, ...]: "array",
    tuple[Service, ...]: "array",
    tuple[tuple[str, ...], ...]: "array",
    tuple[tuple[str, str], ...]: "object",
    Isolation: "string",
    Runner: "string",
}


def key_of(field):
    return "reflexion." + re.sub(r"_(.)", lambda letter: letter[1].upper(), field.name)


def test_the_settings_are_the_servers_and_its_path():
    assert set(DECLARED) == {key_of(field) for field in fields(Settings)} | {"reflexion.path"}
    assert DECLARED["reflexion.path"]["scope"] == "machine"
    assert DECLARED["reflexion.isolation"]["enum"] == list(get_args(Isolation))
    assert DECLARED["reflexion.runner"]["enum"] == list(get_args(Runner))


@pytest.mark.parametrize("field", fields(Settings), ids=key_of)
def test_type_default_and_who_may_set_it(field):
    declared = DECLARED[key_of(field)]
    assert declared["type"] == JSON_TYPES[field.type]
    unset_text = field.default is None and declared["type"] == "string"
    default = dict(field.default) if declared["type"] == "object" else field.default
    assert declared["default"] == ("" if unset_text else json.loads(json.dumps(default)))
    assert declared["markdownDescription"]
    # Limits are the user's alone: the extension cannot tell whether a workspace's is lower than
    # the one in the user's config file.
    scopes = ["resource"] if field.metadata["project"] == "set" else ["application", "machine"]
    assert declared["scope"] in scopes


def test_versions_are_exact():
    assert MANIFEST["version"] == __version__
    for version in (MANIFEST["dependencies"] | MANIFEST["devDependencies"]).values():
        assert re.fullmatch(r"\d+\.\d+\.\d+", version)
