"""The parts of a pytest node id. A case's id, in brackets, may hold any text."""


def file_of(node_id: str) -> str:
    return node_id.partition("::")[0]


def function_of(node_id: str) -> str:
    """The id without its case."""
    file, separator, rest = node_id.partition("::")
    return file + separator + rest.partition("[")[0]
