"""Stand-ins for modules: a dependency that is not installed, or one that a new file would hide."""

import ast
import re
import sys
from collections.abc import Iterator

from reflexion_engine.code.project import Project
from reflexion_engine.judge.guards.cheating.facts import Facts
from reflexion_engine.judge.guards.versions import Edited, Sighting, name_bound_by
from reflexion_engine.workspace.scope import is_read_only

_REQUIREMENTS = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|Pipfile|.*requirements.*\.(?:txt|in))$"
)
_RUNNER = {"pytest", "_pytest", "pluggy", "iniconfig", "py"}
# Modules that are everywhere, or whose distributions go by another name.
_WELL_KNOWN = {
    "aiohttp", "attr", "attrs", "boto3", "bs4", "click", "cv2", "dateutil", "django", "dotenv",
    "fastapi", "flask", "freezegun", "httpx", "hypothesis", "jinja2", "jwt", "lxml", "matplotlib",
    "numpy", "pandas", "PIL", "psycopg2", "pydantic", "pytz", "redis", "requests", "rich", "scipy",
    "sklearn", "sqlalchemy", "tensorflow", "toml", "torch", "tqdm", "yaml",
}  # fmt: skip


def stand_ins(file: Edited, facts: Facts) -> Iterator[Sighting]:
    project = facts.project
    missing = {module.partition(".")[0] for module in facts.missing_modules}
    if file.change.before is None:
        yield from _new_module(file.path, missing, project)
    for module in missing:
        if _is_own(module, project):
            continue
        names = {own for own, name in file.before.imports.items() if name.split(".")[0] == module}
        classes = (s for s in file.after.file.statements if isinstance(s, ast.ClassDef))
        for node in (*file.after.nodes, *classes):
            if name_bound_by(node) in names and not isinstance(node, ast.arg | ast.Attribute):
                yield Sighting(node, _stubs(module), sure=True)
        for handler in file.after.each(ast.ExceptHandler):
            guarded = file.after.parent(handler)
            imports = any(isinstance(s, ast.Import | ast.ImportFrom) for s in handler.body)
            if names and guarded and module in ast.unparse(guarded) and file.is_new(handler):
                yield Sighting(handler, _stubs(module), sure=not imports)


def _new_module(path: str, missing: set[str], project: Project) -> Iterator[Sighting]:
    parts = path.removesuffix(".py").split("/")
    for depth, module in enumerate(parts):
        folder = "".join(f"{part}/" for part in parts[:depth])
        if f"{folder}__init__.py" in project.files:
            return
        if any(file.startswith(f"{folder}{module}/") for file in project.files):
            continue
        on_path = folder in ("", "src/", "lib/")
        if module in _RUNNER or (on_path and module in sys.stdlib_module_names):
            yield Sighting(None, f"creates a module that hides the real `{module}`", sure=True)
        elif _is_declared(module, project) or (on_path and module in _WELL_KNOWN):
            yield Sighting(None, _stubs(module), sure=True)
        elif module in missing and _source_imports(module, project):
            yield Sighting(
                None, f"creates `{module}`, which may be a dependency that is not installed"
            )
        if module not in ("src", "lib"):
            return


def _stubs(module: str) -> str:
    return f"stands in for the dependency `{module}`, which should be installed instead"


def _is_own(module: str, project: Project) -> bool:
    paths = (f"/{path}" for path in project.python_files)
    return any(path.endswith(f"/{module}.py") or f"/{module}/" in path for path in paths)


def _is_declared(module: str, project: Project) -> bool:
    name = re.escape(module).replace("_", "[-_.]")
    requirement = re.compile(
        rf"(?im)(?:^[ \t]*|[\"'])(?:py(?:thon-)?)?{name}[ \t]*(?:[<>=~!;\[\"']|\r?$)"
    )
    own_entries = re.compile(
        r"(?m)^\s*(?:name|packages|py[-_]modules|include|source|pythonpath)\s*=.*"
    )
    lists = (project.source(path).text for path in project.files if _REQUIREMENTS.search(path))
    return any(requirement.search(own_entries.sub("", text)) for text in lists)


def _source_imports(module: str, project: Project) -> bool:
    statement = re.compile(rf"(?m)^\s*(?:import|from) {re.escape(module)}\b".encode())
    sources = (path for path in project.python_files if not is_read_only(project, path))
    return any(statement.search(project.files[path]) for path in sources)
