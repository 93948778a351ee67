"""The source as recent commits had it, as patches to today's."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from reflexion_engine.patch import Patch
from reflexion_engine.source import SourceText
from reflexion_engine.workspace.environment import Environment
from reflexion_engine.workspace.git import blob_ids, blobs, in_repository, is_blob
from reflexion_engine.workspace.scope import is_read_only
from reflexion_sandbox.workspace.git import GitError


def earlier_sources(environment: Environment, data: Iterable[str], commits: int) -> Iterator[Patch]:
    """A patch back to each recent commit's source, the newest first and each once.

    Apart from Python files, only those in `data` are put back.
    """
    root, project, wanted = environment.sandbox.root, environment.project, set(data)
    today = environment.sandbox.snapshot
    seen: list[dict[str, str]] = [{}]

    def differs(path: str, blob: str) -> bool:
        return not (is_blob(today[path], blob) if path in today else (root / path).exists())

    with suppress(GitError):  # The history has ended, or git cannot read it.
        for back in range(commits if in_repository(root) else 0):
            differing = {
                path: blob
                for path, blob in blob_ids(root, f"HEAD~{back}").items()
                if (path.endswith(".py") or path in wanted)
                and differs(path, blob)
                and not is_read_only(project, path)
            }
            if differing not in seen:
                seen.append(differing)
                found = blobs(root, differing.values())
                texts = {
                    p: SourceText.decode(found[b]).text for p, b in differing.items() if b in found
                }
                if patch := Patch.of(project.change(*item) for item in texts.items()):
                    yield patch
