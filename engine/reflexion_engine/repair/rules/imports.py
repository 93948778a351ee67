"""Missing and misspelt imports."""

import ast
import re
import sys
from collections.abc import Iterator

from reflexion_engine.code.syntax import Function, is_docstring, last_line, stored
from reflexion_engine.mutation.candidate import Edit, Guess
from reflexion_engine.mutation.code.module import Module
from reflexion_engine.mutation.costs import A_LITTLE, LIKELY, NEXT_IN_LINE, SURE
from reflexion_engine.repair.rules.clue import Clue, similar

_LIBRARY = {
    "collections": "Counter OrderedDict ChainMap defaultdict deque namedtuple",
    "typing": "Any Callable ClassVar Dict Final Generic Iterable Iterator List Literal Mapping"
    " NamedTuple Optional Protocol Sequence Set Tuple Type TypedDict TypeVar Union cast",
    "dataclasses": "asdict astuple dataclass field fields replace",
    "functools": "cache cached_property cmp_to_key lru_cache partial reduce total_ordering wraps",
    "itertools": "accumulate chain combinations count cycle dropwhile groupby islice pairwise"
    " permutations product repeat starmap takewhile zip_longest",
    "math": "ceil comb cos exp factorial floor gcd hypot inf isclose isnan isqrt log log2 log10 pi"
    " prod sin sqrt tan",
    "datetime": "date datetime time timedelta timezone",
    "pathlib": "Path PurePath PosixPath WindowsPath",
    "heapq": "heapify heappop heappush nlargest nsmallest",
    "bisect": "bisect_left bisect_right insort",
    "operator": "attrgetter itemgetter",
    "contextlib": "contextmanager suppress",
    "statistics": "mean median stdev",
    "random": "choice randint shuffle",
    "abc": "ABC abstractmethod",
    "enum": "Enum IntEnum auto",
    "copy": "copy deepcopy",
    "decimal": "Decimal ROUND_HALF_UP",
    "fractions": "Fraction",
    "io": "BytesIO StringIO",
    "re": "Match Pattern",
    "string": "ascii_letters ascii_lowercase ascii_uppercase digits punctuation",
    "textwrap": "dedent",
    "time": "monotonic perf_counter sleep",
    "urllib.parse": "quote unquote urlencode urljoin urlparse",
    "uuid": "UUID uuid4",
}
_USUAL_ALIASES = {"np": "numpy", "pd": "pandas", "dt": "datetime"}


def missing_import(clue: Clue, name: str) -> Iterator[Guess]:
    module = clue.module
    if not module.statements:  # A doctest's text file, or a template.
        return
    is_prefix = bool(re.search(rf"\b{name}\.\w", module.text))
    lines = list(_imports_elsewhere(clue, name))
    if name in sys.stdlib_module_names and is_prefix:
        lines.append((SURE, f"import {name}"))
    if home := library_home(name):
        lines.append((LIKELY, f"from {home} import {name}"))
    if name in _USUAL_ALIASES:
        lines.append((LIKELY, f"import {_USUAL_ALIASES[name]} as {name}"))
    for other in clue.files_with(rf"^(?:(?:async +)?def +|class +)?{name}\b *[(:=]"):
        if other is not module and clue.may_change(other.path):
            for rank, source in enumerate(_import_paths(clue, other.path)):
                lines.append((LIKELY + A_LITTLE * rank, f"from {source} import {name}"))
    for path in clue.project.python_files if is_prefix else ():
        if re.search(rf"(?:^|/){name}(?:/__init__)?\.py$", path):
            for rank, source in enumerate(_import_paths(clue, path)):
                package = source.removesuffix(name)
                prefix = f"from {package.rstrip('.') or package} " if package else ""
                lines.append((LIKELY + A_LITTLE * rank, f"{prefix}import {name}"))
    for cost, line in lines:
        yield cost, _add_import(module, line)
    if home and re.search(rf"^import {home}\b", module.text, re.MULTILINE):
        uses = _uses(module, name)
        yield SURE, *(module.rewrite(use, f"{home}.{name}") for use in uses)


def misspelt_import(clue: Clue, name: str, source: str) -> Iterator[Guess]:
    suffix = source.replace(".", "/")
    files = [
        path
        for path in clue.project.python_files
        if re.search(rf"(?:^|/){re.escape(suffix)}(?:/__init__)?\.py$", path)
    ]
    members = [member for path in files for member in top_level_names(clue.modules[path])]
    for cost, option in similar(name, members if files else clue.members_of(source)):
        yield cost, *_respelt(clue.module, name, option)


def misspelt_module(clue: Clue, dotted: str) -> Iterator[Guess]:
    name = dotted.rpartition(".")[2]
    own = {part for path in clue.project.python_files for part in path[:-3].split("/")}
    for cost, option in similar(name, own | sys.stdlib_module_names):
        yield cost, *_respelt(clue.module, name, option)


def library_home(name: str) -> str | None:
    return next((home for home, names in _LIBRARY.items() if name in names.split()), None)


def top_level_names(module: Module) -> list[str]:
    names = []
    for node in module.statements:
        if module.functions_around(node) or isinstance(module.parents[node], ast.ClassDef):
            continue
        if isinstance(node, Function | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names += [alias.asname or alias.name.partition(".")[0] for alias in node.names]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            names += stored(node)
    return names


def _respelt(module: Module, old: str, new: str) -> Iterator[Edit]:
    """The edits that rename `old` in the imports, and wherever the name that they bind is used."""
    is_bound = False
    for node in module.statements:
        if isinstance(node, ast.Import | ast.ImportFrom):
            is_bound |= any(alias.name == old and not alias.asname for alias in node.names)
            word = re.compile(rf"\b{re.escape(old)}\b")
            for match in word.finditer(module.text, module.start(node), module.stop(node)):
                yield module.edit(match.start(), match.end(), new)
    if is_bound:
        yield from (module.rewrite(use, new) for use in _uses(module, old))


def _uses(module: Module, name: str) -> list[ast.Name]:
    return [
        node for node in ast.walk(module.tree) if isinstance(node, ast.Name) and node.id == name
    ]


def _imports_elsewhere(clue: Clue, name: str) -> Iterator[tuple[float, str]]:
    """How the project's other files import the name."""
    folder = clue.module.path.rpartition("/")[0]
    for other in clue.files_with(rf"^(?:from|import) .*\b{name}\b"):
        for node in other.tree.body:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if (alias.asname or alias.name.partition(".")[0]) != name:
                    continue
                if isinstance(node, ast.Import):
                    yield SURE - NEXT_IN_LINE, f"import {ast.unparse(alias)}"
                elif isinstance(node, ast.ImportFrom) and (
                    not node.level or other.path.rpartition("/")[0] == folder
                ):
                    source = "." * node.level + (node.module or "")
                    cost = SURE if clue.may_change(other.path) else LIKELY
                    yield cost, f"from {source} import {ast.unparse(alias)}"


def _import_paths(clue: Clue, path: str) -> list[str]:
    """The ways to name a file in an import, in the style of the importing file first."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    here = clue.module.path.split("/")[:-1]
    top = len(parts) - 1
    while top and "/".join([*parts[:top], "__init__.py"]) in clue.project.files:
        top -= 1
    names = [".".join(parts[top:]), ".".join(parts[parts[0] == "src" :])]
    if here and parts[: len(here)] == here:
        is_usual = bool(re.search(r"^from \.", clue.module.text, re.MULTILINE))
        names.insert(0 if is_usual else 2, "." + ".".join(parts[len(here) :]))
    return list(dict.fromkeys(names))


def _add_import(module: Module, line: str) -> Edit:
    """The edit that adds an import: to one from the same module, or else in the usual order."""
    body = module.tree.body
    header = body[: next((i for i, s in enumerate(body) if not _is_header(s)), len(body))]
    imports = [node for node in header if not is_docstring(node)]
    source, _, name = line.rpartition("import ")
    for node in imports:
        if isinstance(node, ast.ImportFrom) and module.source(node).startswith(source or "#"):
            later = next((alias for alias in node.names if alias.name > name), None)
            if later:
                return module.edit(module.start(later), module.start(later), f"{name}, ")
            if node.names[-1].name != "*":
                stop = module.stop(node.names[-1])
                return module.edit(stop, stop, f", {name}")
    earlier = [node for node in imports if _order(module.source(node)) <= _order(line)]
    if earlier:
        return module.insert_lines(last_line(earlier[-1]) + 1, "", [line])
    if imports:
        is_apart = _order(line)[0] != _order(module.source(imports[0]))[0]
        return module.insert_lines(imports[0].lineno, "", [line] + [""] * is_apart)
    if header:
        return module.insert_lines(last_line(header[-1]) + 1, "", ["", line])
    first = 1
    while re.match(r"#(!|.*coding[:=])", module.lines[first - 1]):
        first += 1
    gap = 2 if isinstance(body[0], Function | ast.ClassDef) else 1
    return module.insert_lines(
        first, "", [line] + [""] * gap * bool(module.lines[first - 1].strip())
    )


def _is_header(statement: ast.stmt) -> bool:
    return is_docstring(statement) or isinstance(statement, ast.Import | ast.ImportFrom)


def _order(line: str) -> tuple[int, bool, str]:
    keyword, source, *_ = line.split()
    top = source.partition(".")[0].rstrip(",")
    group = 0 if top == "__future__" else 1 if top in sys.stdlib_module_names else 2 if top else 3
    return group, keyword == "from", source
