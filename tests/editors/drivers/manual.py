"""The configurations in docs/editors.md, which are tested as they are printed."""

import re

from tests.editors.drivers.machine import REPOSITORY


def example(heading, clone=REPOSITORY):
    """The first code block under the heading."""
    manual = (REPOSITORY / "docs/editors.md").read_text()
    block = re.search(rf"^#+ {re.escape(heading)}\n.*?^```\w*\n(.*?)^```", manual, re.M | re.S)
    return block[1].replace("/path/to/reflexion-lsp", str(clone))
