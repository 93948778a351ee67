"""Tells a formatter's changes from the user's own."""

import ast
import io
import tokenize


def is_reformatted(path: str, old: str, new: str) -> bool:
    """Whether `new` is `old` laid out anew, perhaps with its imports sorted and pruned."""
    if not path.endswith(".py"):
        return _unspaced(old) == _unspaced(new)
    try:
        old_code, old_imports = _contents(old)
        new_code, new_imports = _contents(new)
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        return False
    return old_code == new_code and new_imports <= old_imports


def _contents(text: str) -> tuple[list[str], set[tuple[object, ...]]]:
    """What a module says, whatever its layout: its statements and comments, and its imports."""
    tree, code, imports = ast.parse(text), [], set[tuple[object, ...]]()
    for node in ast.walk(tree):
        match node:
            case ast.Expr(value=ast.Constant(value=str(docstring)) as constant):
                constant.value = _unspaced(docstring)
            case ast.Constant():
                node.kind = None  # The `u` before a string.
    for statement in tree.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            source = getattr(statement, "module", None), getattr(statement, "level", None)
            imports |= {(*source, alias.name, alias.asname) for alias in statement.names}
        else:
            code.append(ast.dump(statement))
    tokens = tokenize.generate_tokens(io.StringIO(text, newline=None).readline)
    comments = sorted(_unspaced(it.string) for it in tokens if it.type == tokenize.COMMENT)
    return code + comments, imports


def _unspaced(text: str) -> str:
    return "".join(text.split())
