import random
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from reflexion_engine.events import ActionTaken, ModelReplied
from reflexion_engine.records import Attempt, Outcome, Reflection, Rejected, Usage
from reflexion_server.report import render_report
from tests.support.sample_run import EVENTS, OUTCOME

EXPECTED = """\
# Reflexion fix: Fixed

- Tests: `tests/test_stats.py::test_mean`
- Found by: the model
- Proof: 12 of 12 tests run, none newly failing
- Failing already: `tests/test_io.py::test_read`
- Isolation: bubblewrap
- Model: `openai/sample`
- Usage: 2 model calls, 1,800 prompt and 160 reply tokens, $0.5000

## Patch

```diff
--- a/stats.py
+++ b/stats.py
@@ -1,2 +1,2 @@
 def mean(xs):
-    return sum(xs) / (len(xs) - 1)
+    return sum(xs) / len(xs)
```

## Notes

- `stats.py:2`: The divisor was `len(xs) - 1`.

## Failure

`tests/test_stats.py::test_mean`

```text
tests/test_stats.py:5 in test_mean
AssertionError: assert 4.0 == 2
```

## Suspects

1. `stats.py:2` in `mean`

## Attempts

### Attempt 1, by the model: still failing

1 model call, 900 prompt and 80 reply tokens, $0.2500

- read `stats.py`

```diff
--- a/stats.py
+++ b/stats.py
@@ -1,2 +1,2 @@
 def mean(xs):
-    return sum(xs) / (len(xs) - 1)
+    return sum(xs) / (len(xs) + 1)
```

It gives 1.33.

- `stats.py:2`: The divisor is still off.
  - Lesson: Count the items.

### Attempt 2, by the model: verified

1 model call, 900 prompt and 80 reply tokens, $0.2500
"""
PIECES = [
    *("`", "``", "```", "\n", "\n\n", " ", "\\", "![a](b)", "[a](command:b)", "[a]: b", "<img>"),
    *("<a:b>", "\x1b[2J", "\udce9", "# a", "*a*", "_a_", "1. ", "- ", "> ", "---", "a", "\r"),
]


def test_a_fixed_run():
    assert render_report(OUTCOME, EVENTS) == EXPECTED


def test_prompts_are_shown_on_request():
    report = render_report(OUTCOME, EVENTS, prompts=True)
    assert "### Call 1: actor, `openai/sample`" in report and "```text\nFix 平均.\n```" in report


def test_a_run_that_could_not_start_is_two_lines():
    report = render_report(Outcome("cannot_run", "No API key. Set OPENAI_API_KEY."))
    assert report == "# Reflexion fix: Cannot run\n\nNo API key. Set OPENAI_API_KEY.\n"


def test_an_unknown_cost_is_not_shown_as_zero():
    assert "cost unknown" in render_report(Outcome("gave_up", usage=Usage(1, 5, 5)))


def test_an_interrupted_run_is_told_from_its_events():
    report = render_report(Outcome("cancelled"), EVENTS[:8])
    assert "Attempt 1" in report and "The divisor is still off." in report
    assert "assert 4.0 == 2" in report and "1 model call," in report


@pytest.mark.parametrize("seed", range(5))
def test_text_from_tests_and_models_makes_no_markup(seed):
    pick = random.Random(seed)
    for _ in range(60):
        text = "".join(pick.choices(PIECES, k=pick.randint(1, 8)))
        attempt = Attempt(1, "model", OUTCOME.patch, Rejected("refused", text))
        note = Reflection(text, 1, text, attempt=1, lesson=f"{text}!")
        outcome = replace(
            OUTCOME, reason=text, tests=(text, text), attempts=(attempt,), reflections=(note,)
        )
        events = (ActionTaken("read", text), ModelReplied("actor", "m", text, text, Usage()))
        report = render_report(outcome, events, prompts=True)
        html = MarkdownIt().render(report)
        assert not any(tag in html for tag in ("<a", "<img", "<em", "<blockq", "<hr")), repr(text)
        assert html.count("<h1>") == 1 and "<h2>Model calls</h2>" in html, repr(text)
        assert b"\x1b" not in report.encode()
