"""New calls that reach beyond the program: processes, the network, deletion and eval."""

import ast
import re
from collections.abc import Iterator
from itertools import chain

from reflexion_engine.code.dangers import Danger, danger_of
from reflexion_engine.judge.guards.versions import Edited, Sighting, Topic, Version
from reflexion_engine.patch import FileChange

_UNSAFE = (Danger.PROCESS, Danger.NETWORK, Danger.DELETES, Danger.EVALUATES)
_POWERFUL = ("os", "subprocess", "shutil", "socket", "builtins")


def unsafe_calls(code: str) -> list[str]:
    """What a whole script does that is unsafe, as in "deletes files (`os.remove`)"."""
    script = Edited(FileChange("script.py", None, code))
    unread = ["cannot be parsed"] if script.after.unread_lines else []
    return [*dict.fromkeys(finding.what for finding in added_unsafe_calls(script)), *unread]


def added_unsafe_calls(file: Edited) -> list[Sighting]:
    return file.added(_find)


def _find(version: Version) -> Iterator[Sighting]:
    for node, name in version.references:
        if isinstance(node, ast.Import | ast.ImportFrom) and not _hides(node, name):
            continue
        up = version.parent(node)
        call = up if isinstance(up, ast.Call) and up.func is node else None
        if call is None and _only_names_a_type(node, version):
            continue
        # The same call with another subject is a new call.
        key = ast.dump(call.args[0]) if call and call.args else ""
        key += "".join(ast.dump(k) for k in (call.keywords if call else ()) if k.arg == "shell")
        shown = name.removeprefix("builtins.").removeprefix("?")
        if (danger := danger_of(name)) in _UNSAFE and not _is_harmless(name, call, version):
            topic = Topic.NEW_PROCESS if danger is Danger.PROCESS else Topic.OTHER
            yield Sighting(node, f"{danger} (`{shown}`)", key=key, topic=topic)
    for call in version.each(ast.Call):
        function = version.dotted(call.func)
        if function == "builtins.getattr" and call.args and version.dotted(call) == "?":
            if (module := version.dotted(call.args[0])) in _POWERFUL:
                yield Sighting(call, f"picks a function from `{module}` at run time")
        elif _writes(call, function, version) and _points_outside(call, version):
            yield Sighting(call, "writes outside the project", key=ast.dump(call))


def _hides(node: ast.Import | ast.ImportFrom, name: str) -> bool:
    """Whether an import brings in the name under an alias or by `*`, which hides its uses."""
    last = name.rpartition(".")[2]
    return any(alias.name == last and (alias.asname or last == "*") for alias in node.names)


def _only_names_a_type(node: ast.AST, version: Version) -> bool:
    for up in version.ancestors(node):
        if node in (getattr(up, "annotation", None), getattr(up, "returns", None)):
            return True
        if isinstance(up, ast.Call) and getattr(up.func, "id", "") in ("isinstance", "issubclass"):
            return node is up.args[-1]
        node = up
    return False


def _is_harmless(name: str, call: ast.Call | None, version: Version) -> bool:
    """Whether it only shares a name with `Path.unlink()`, as `node.unlink(child)` does."""
    if name.endswith((".unlink", ".rmdir")) and not name.startswith(("os.", "posix.", "pathlib.")):
        is_own = f"def {name.rpartition('.')[2]}(" in version.text
        return is_own or call is None or bool(call.args)
    return False


def _writes(call: ast.Call, function: str, version: Version) -> bool:
    if function.endswith(".open"):
        modes = [version.value(m) for m in (*call.args[:2], *(k.value for k in call.keywords))]
        return any(isinstance(m, str) and re.fullmatch(r"[rbt]*[wax+][bt+]*", m) for m in modes)
    return danger_of(function) is Danger.WRITES


def _points_outside(call: ast.Call, version: Version) -> bool:
    places = [call.func, *call.args[:1]] if ".write_" not in ast.unparse(call.func) else [call.func]
    definitions = (version.definition(part) for place in places for part in ast.walk(place))
    for node in chain.from_iterable(map(ast.walk, definitions)):
        text = node.value if isinstance(node, ast.Constant) else None
        joined = isinstance(version.parent(node), ast.JoinedStr | ast.BinOp)
        outside = r"~|\.\./" if joined else r"/(?!dev/)\w|~|\.\./|[A-Z]:\\"
        is_home = getattr(node, "attr", "") == "home"
        if is_home or (isinstance(text, str) and re.match(outside, text)):
            return True
    return False
