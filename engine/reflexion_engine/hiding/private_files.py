"""The kinds of file that are all secrets, and so are never quoted."""

import re

_PRIVATE = re.compile(r"(^|/)(\.env[^/]*|\.netrc|\.pypirc|id_\w+|[^/]*\.(env|pem|key|p12))$")


def is_private(path: str) -> bool:
    return bool(_PRIVATE.search(path))
