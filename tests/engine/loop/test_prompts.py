import subprocess

import pytest

from reflexion_engine.code.project import Project
from reflexion_engine.diagnose.evidence import Evidence
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.prompts.briefing import Background, Briefing
from reflexion_engine.records import Cause
from reflexion_engine.workspace.history import recent_changes
from reflexion_sandbox.report import TestResult as Result
from tests.support.samples import RIGHT, STATS, TEST_MEAN, edit

GIVE_UP = "GIVE UP: no."


def test_the_first_prompt_holds_the_test_its_fixture_marked_source_and_values(run):
    text = """
    --- shop/cart.py
    RATE = 0.5

    def price(items):
        if not items:
            return 0
        subtotal = sum(items)
        return subtotal * RATE
    --- conftest.py
    import pytest

    @pytest.fixture
    def items():
        return [10, 30]
    --- test_cart.py
    from shop.cart import price

    def test_price(items):
        assert price(items) == 30
    """
    (prompt,) = run(text, replies=[GIVE_UP]).prompts
    for expected in (
        "test_cart.py::test_price",
        "assert 20.0 == 30",
        "|def test_price(items):",
        "|    return [10, 30]",
        "1 |RATE = 0.5",
        "5 |        return 0",
        "6>|    subtotal = sum(items)",
        "price(items=[10, 30]) returned 20.0",
    ):
        assert expected in prompt


@pytest.mark.slow
def test_five_megabytes_of_output_leave_the_prompt_bounded(run):
    text = STATS.replace("def test_mean():", "def test_mean():\n    print('noise ' * 900_000)")
    (prompt,) = run(text, TEST_MEAN, replies=[GIVE_UP]).prompts
    assert len(prompt) < 4000
    assert "assert 3.0 == 4" in prompt


@pytest.mark.slow
@pytest.mark.parametrize(("window", "most"), [(200_000, 26_000), (4096, 4096 * 3)])
def test_a_large_project_is_fitted_to_the_window(run, window, most):
    body = "".join(f"    value += {n}  # padding that makes the line long\n" for n in range(30))
    steps = "".join(f"def step{n}(value):\n{body}    return value\n" for n in range(60))
    calls = "".join(f"    value = step{n}(value)\n" for n in range(60))
    text = (
        f"--- big.py\n{steps}def run(value):\n{calls}    return value\n"
        "--- test_big.py\nfrom big import run\ndef test_run():\n    assert run(0) == 1\n"
    )
    (prompt,) = run(text, replies=[GIVE_UP], context_window=window).prompts
    assert len(prompt) <= most
    assert "|def run(value):" in prompt
    assert "# Other suspects, not shown" in prompt


@pytest.mark.slow
def test_line_numbers_copied_from_the_prompt_are_forgiven(run):
    reply = edit(
        "stats.py", "4>|    return total / (len(values) + 1)", "4>|    return total / len(values)"
    )
    assert run(STATS, TEST_MEAN, replies=[reply]).outcome.status == "fixed"


def test_a_secret_stays_out_of_the_prompt_and_survives_a_rewrite(run):
    secret = "ghp_" + "a1B2" * 9
    text = STATS.replace("    total = sum", f'    token = "{secret}"\n    total = sum')
    reply = (
        '```python\ndef mean(values):\n    """The arithmetic mean."""\n    token = "[secret-1]"\n'
        "    total = sum(values)\n    return total / len(values)\n```"
    )
    done = run(text, TEST_MEAN, replies=[reply])
    assert secret not in done.prompts[0]
    assert secret in done.outcome.patch.changes[0].after


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ('PASSWORD = "correct horse"', "correct horse"),
        ("{'db_password': 'hunter2'}", "hunter2"),
        ('api_key: str = "9f8e7d6c5b4a3210"', "9f8e7d6c5b4a3210"),
        ("postgres://app:s3cr3tpw@localhost/db", "s3cr3tpw"),
        ("Authorization: Bearer abc123def456ghi789", "abc123def456ghi789"),
        ("AUTH_TOKEN=0a1b2c3d4e5f6a7b", "0a1b2c3d4e5f6a7b"),
        ("value was " + "AKIA" + "Q" * 16, "Q" * 16),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIabc\n-----END RSA PRIVATE KEY-----", "MIIabc"),
    ],
)
def test_secrets_are_hidden_and_restored(text, secret):
    redactor = Redactor()
    hidden = redactor.hide(text)
    assert secret not in hidden
    assert redactor.restore(hidden) == text


@pytest.mark.parametrize(
    "code", ['token = "variable_begin"', "password = read_password(user1)", 'sort_key = "name"']
)
def test_ordinary_code_is_not_taken_for_a_secret(code):
    assert Redactor().hide(code) == code


@pytest.mark.slow
def test_a_template_can_be_replaced(run, tmp_path):
    (tmp_path / "actor.txt").write_text("House rules apply.\n{{ briefing }}")
    done = run(STATS, TEST_MEAN, replies=[RIGHT], prompts_dir=str(tmp_path))
    assert "House rules apply.\n# Task" in done.prompts[0]


def test_a_faulty_template_is_named(run, tmp_path):
    (tmp_path / "actor.txt").write_text("{{ no_such_value }}")
    outcome = run(STATS, TEST_MEAN, replies=[RIGHT], prompts_dir=str(tmp_path)).outcome
    assert outcome.status == "cannot_run"
    assert "actor.txt" in outcome.reason
    assert "no_such_value" in outcome.reason


def git(root, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


def test_recent_changes_are_the_users_edits_or_else_the_last_commits(project):
    root = project({"a.py": b"A = 1\n", "b.py": b"B = 1\n", "gone.py": b"", "same.py": b"S = 1\n"})

    def changes():
        files = {path.name: path.read_bytes() for path in root.glob("*.py")}
        found = recent_changes(root, Project(files), ["b.py"])
        return [change.path for change in found.patch.changes], found.deleted, found.is_committed

    assert changes() == ([], (), False)
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(root, *command)
    assert changes()[:2] == ([], ())
    for name, text in {"a.py": b"A = 2\n", "b.py": b"B = 2\n", "same.py": b"S = 1\r\n"}.items():
        (root / name).write_bytes(text)
    (root / "gone.py").unlink()
    assert changes() == (["b.py", "a.py"], ("gone.py",), False)
    git(root, "commit", "-qam", "Edit")
    assert changes() == (["b.py"], ("gone.py",), True)


PADDING = "\n" + "# So long a file is not shown whole.\n" * 50
SHOP = {
    "shop/base.py": "class Page:\n    def render(self, order):\n        return 'from the base'\n",
    "shop/order.py": "class Order:\n    CURRENCY = 'EUR'\n    total = 12\n",
    "shop/mail.py": "def send(page, order):\n    return page.render(order) + 'by mail'\n",
    "shop/bill.py": (
        "from pathlib import Path\nfrom shop.base import Page\n\n"
        "class Bill(Page):\n    def render(self, order):\n"
        "        return Path('shop/bill.html').read_text().format(order=order)\n\n"
        "    def title(self):\n        return 'a sibling'\n"
    ),
    "shop/bill.html": "<p>{order.totl}</p>",
    "test_bill.py": (
        "from shop.bill import Bill\nfrom shop.order import Order\n\n"
        "def test_bill():\n    assert Bill().render(Order()) == '<p>12</p>'\n"
    ),
}


def test_the_diff_the_template_and_the_code_around_the_suspect_are_shown(run, project):
    root = project({p: (text + PADDING * p.endswith(".py")).encode() for p, text in SHOP.items()})
    (root / "shop/bill.html").write_text("<p>{order.total}</p>")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(root, *command)
    (root / "shop/bill.html").write_text(SHOP["shop/bill.html"])
    (prompt,) = run(root, replies=[GIVE_UP]).prompts
    for expected in ("from the base", "by mail", "a sibling", "CURRENCY", "1 |<p>{order.totl}"):
        assert expected in prompt
    assert "-<p>{order.total}</p>" in prompt.partition("# Cause, proved")[2]


def test_the_tests_and_siblings_of_names_that_are_yet_to_be_written_are_shown(run, project):
    others = "".join(f"def test_{n}():\n    assert shout('a{n}')\n\n" for n in range(20))
    source = "def to_words(s):\n    return s.split()\n\ndef shout(s):\n    return s.upper()\n"
    files = {
        "text.py": f"import re\n__all__ = ['shout']\n{source}{PADDING}",
        "test_text.py": (
            f"from text import shout, to_initials, slug\nNAME = 'ada lovelace'\n{others}"
            "class TestInitials:\n    'Dots follow each letter.'\n"
            "    def setup_method(self):\n        self.name = NAME\n"
            "    def test_two(self):\n        assert to_initials(self.name) == 'A.L.'\n"
            "def test_slug():\n    assert slug('a b') == 'a-b'\n"
        ),
    }
    root = project({path: text.encode() for path, text in files.items()})
    (prompt,) = run(root, replies=[GIVE_UP]).prompts
    for expected in ("A.L.", "a-b", "Dots follow", "= NAME", "lovelace", "s.split()", "import re"):
        assert expected in prompt
    assert "__all__" in prompt and "shout('a" not in prompt


def test_a_proved_cause_is_shown_without_its_secrets():
    diff = '@@ -1 +1 @@\n-password = "hunter22"\n+password = read()'
    causes = [
        Cause("commit", "Commit 1a2b broke it.", "db.py", diff=diff),
        Cause("uncommitted", "An edit broke it.", ".env", diff="+PLAIN=private"),
    ]
    evidence = Evidence((Result("test_db.py::test_it", "failed"),))
    text = Briefing(Project({}), evidence, Background(causes=causes), Redactor())(9000)
    assert "Commit 1a2b broke it." in text and "+password = read()" in text
    assert "hunter22" not in text and "private" not in text


def test_constants_are_shown_and_what_passing_tests_run_too_is_not(run, project):
    steps = "".join(f"def step{n}(value):\n    return value  # routine\n" for n in range(12))
    calls = "".join(f"    value = steps.step{n}(value)\n" for n in range(12))
    files = {
        "steps.py": steps,
        "rates.py": "VAT = 1.5\n",
        "price.py": (
            f"import steps\nfrom rates import VAT\ndef price(value, taxed):\n{calls}"
            "    if taxed:\n        return value * VAT\n    return value\n"
        ),
        "test_price.py": (
            "from price import price\ndef test_net():\n    assert price(10, False) == 10\n"
            "def test_taxed():\n    assert price(10, True) == 12\n"
        ),
    }
    root = project({path: (text + PADDING).encode() for path, text in files.items()})
    (prompt,) = run(root, replies=[GIVE_UP]).prompts
    assert "|VAT = 1.5" in prompt
    assert prompt.count("# routine") < 5


@pytest.mark.parametrize("window", [200_000, 4096])
@pytest.mark.slow
def test_a_look_up_comes_whole_if_the_window_allows_and_a_new_trial_starts_clean(run, window):
    rows = "".join(f"    row_{n} = 'entry number {n} of the price list'\n" for n in range(400))
    text = f"{STATS}--- prices.py\ndef table():\n{rows}"
    replies = ["READ table", "READ prices.py:300-390", "Hm.", RIGHT]
    done = run(text, TEST_MEAN, replies=replies, context_window=window)
    first, second, _, clean = done.prompts
    assert (done.outcome.status, "row_1 " in clean) == ("fixed", False)
    if window == 4096:
        assert all(len(prompt) < 4096 * 3 and "total = sum" in prompt for prompt in done.prompts)
    else:
        assert second.startswith(first) and all(f"row_{n} =" in second for n in range(400))


def test_a_secret_is_hidden_before_a_long_line_is_cut(run):
    secret = "Zq81vLm0" * 30
    line = f'    password = "{secret}"\n'
    text = STATS.replace("    total = sum", f"{line}    total = sum")
    replies = ["GREP password\nINSPECT stats.py:5", GIVE_UP]
    assert "Zq81v" not in run(text, TEST_MEAN, replies=replies).prompts[-1]


@pytest.mark.slow
def test_templates_that_were_written_for_single_prompts_still_work(run, tmp_path):
    (tmp_path / "base.txt").write_text("Ours.\n{{ briefing }}\n{{ history }}")
    actor = '{% include "base.txt" %}{{ findings }}{{ may_act }}{{ example_path }}{{ next_step }}'
    (tmp_path / "actor.txt").write_text(actor)
    done = run(STATS, TEST_MEAN, replies=["GREP max(", RIGHT], prompts_dir=str(tmp_path))
    assert done.outcome.status == "fixed"
    assert "Ours.\n# Task" in done.prompts[1] and "stats.py:8: return max(" in done.prompts[1]
