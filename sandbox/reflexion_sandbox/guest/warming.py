"""Work that every pytest run repeats, done once before the fork."""

from __future__ import annotations

from _pytest.assertion.rewrite import AssertionRewritingHook


def warm_pytest() -> None:
    # A plugin that was imported early draws a warning, fatal under `filterwarnings = error`.
    setattr(AssertionRewritingHook, "_warn_already_imported", lambda *arguments: None)  # noqa: B010
