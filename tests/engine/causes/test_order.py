"""Earlier tests, seeds and the sandbox as causes."""

import json
import sys

import pytest

from reflexion_server.outcome_json import outcome_json
from tests.support.command import reflexion

KEY = "Zq8vLm3Xt9Rb4Nc7Wd2Ke6Hy"


def test_each_polluter_is_named_with_what_it_leaks(project, explain, shown):
    root = project(f"""
        --- state.py
        NAMES = []
        class Config:
            debug = False
            api_key = ""
        --- test_a.py
        import os, pytest, state
        @pytest.mark.parametrize("word", ["it's; $(a)"])
        def test_add(word):
            state.Config.debug = True
            state.NAMES.append("a")
        def test_idle(): pass
        def test_key():
            state.Config.api_key = "{KEY[::-1]}"[::-1]
        def test_mode():
            os.environ["MODE"] = "x"
        --- test_b.py
        import os, state
        def test_empty():
            assert not state.NAMES
        def test_either():
            if state.Config.debug and "MODE" in os.environ:
                raise ValueError
        def test_no_key():
            assert len(state.Config.api_key) == 0
        """)
    names, both, key = explain(root, "test_a.py", "test_b.py").causes
    assert (names.kind, names.file, names.line) == ("polluted", "test_a.py", 3)
    assert "`state.NAMES = ['a']`" in names.text and "debug" not in names.text
    assert both.tests == (*names.tests, "test_a.py::test_mode")
    assert "api_key" in key.text and KEY not in key.text
    status, output = shown(root, names)
    assert status == 1 and "1 failed, 1 passed" in output


@pytest.mark.slow
@pytest.mark.extra
def test_an_import_and_a_later_test_can_pollute(project, explain, shown):
    root = project("""
        --- test_a.py
        import os
        def test_mode():
            assert "MODE" not in os.environ
        def test_here():
            assert os.path.exists("test_a.py")
        --- test_z.py
        import os
        os.environ["MODE"] = "x"
        HOME = os.getcwd()
        def test_start(): os.chdir(HOME)
        def test_move(): os.chdir("/")
        def test_back(): os.chdir(HOME)
        """)
    (imported,) = explain(root, "test_a.py::test_mode").causes
    assert imported.tests == ("test_z.py",) and "variable MODE" in imported.text
    assert "1 failed, 3 deselected" in shown(root, imported)[1]
    (later,) = explain(root, "test_a.py::test_here").causes
    assert later.tests == ("test_z.py::test_move",) and "working folder" in later.text


@pytest.mark.slow
def test_a_fix_does_not_call_a_test_flaky_that_needs_an_import(project):
    root = project("""
        --- registry.py
        NAMES = []
        --- test_a.py
        import registry
        def test_one():
            assert len(registry.NAMES) == 1
        --- test_z.py
        import registry
        registry.NAMES.append("a")
        def test_idle(): pass
        """)
    done = reflexion("fix", "--json", "--python", sys.executable, "test_a.py::test_one", cwd=root)
    (cause,) = json.loads(done.stdout)["causes"]
    assert (cause["kind"], cause["tests"]) == ("needs_earlier_test", ["test_z.py"])


@pytest.mark.slow
def test_the_command_names_the_test_that_a_unittest_needs(project):
    root = project("""
        --- test_cart.py
        import unittest
        class Cart(unittest.TestCase):
            items = []
            def test_add(self):
                self.items.append(3)
            def test_total(self):
                self.assertEqual(sum(self.items), 3)
        """)
    (root / "pyproject.toml").write_text('[tool.reflexion]\nrunner = "unittest"\n')
    done = reflexion("why", "--json", "test_cart.py::Cart::test_total", cwd=root)
    (cause,) = json.loads(done.stdout)["causes"]
    assert (done.returncode, cause["kind"]) == (0, "needs_earlier_test")
    assert cause["command"].endswith("unittest test_cart.Cart.test_add test_cart.Cart.test_total")
    assert "test_cart.Cart.items = [3]" in done.stderr


@pytest.mark.slow
def test_a_hash_seed_and_the_sandbox_are_causes(project, explain, shown, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    monkeypatch.setenv("SHOP_TOKEN", "north")
    root = project("""
        --- test_tags.py
        import os
        def test_tags():
            assert list({"a", "b"}) == ["a", "b"]
        def test_region():
            assert os.environ["SHOP_TOKEN"]
        """)
    (seed,) = explain(root, "test_tags.py::test_tags").causes
    assert seed.kind == "hash_seed" and shown(root, seed)[0] == 1
    (withheld,) = outcome_json(explain(root, "test_tags.py::test_region"))["causes"]
    assert withheld["kind"] == "sandbox" and "pass_env" in withheld["text"]
