import re
from dataclasses import fields
from pathlib import Path

import pytest

from reflexion_engine.errors import CannotRun
from reflexion_engine.settings import Settings
from reflexion_server.config import load_settings, user_config_file
from reflexion_server.roots import find_root


@pytest.fixture
def load(tmp_path):
    def load(user=b"", project="", **overrides):
        user_config_file().parent.mkdir(parents=True, exist_ok=True)
        user_config_file().write_bytes(user)
        (tmp_path / "pyproject.toml").write_text(f"[tool.reflexion]\n{project}")
        return load_settings(tmp_path, overrides)

    return load


def test_each_source_wins_over_the_one_before(load, monkeypatch):
    monkeypatch.setenv("REFLEXION_MAX_CALLS", "3")
    monkeypatch.setenv("REFLEXION_MAX_TOKENS", "3")
    monkeypatch.setenv("REFLEXION_SEARCH", "0")
    loaded = load(
        project="timeout = 1\nmax-trials = 1",
        user=b"max_trials = 2\nmax_calls = 2",
        maxTokens=4,
        model="",
    )
    assert loaded.settings == Settings(
        timeout=1, max_trials=2, max_calls=3, max_tokens=4, search=False
    )
    assert loaded.sources["max_calls"] == "REFLEXION_MAX_CALLS"


TEXT = 'version = 1\nmax-trials = 2\nlanguage = "français"\npytest_args = ["-k", "a b"]\n'


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("cp1252"),
        f"[tool.reflexion]\n{TEXT}".encode(),
        TEXT.replace('["-k", "a b"]', "\"-k 'a b'\"").encode(),
    ],
)
def test_a_file_works_however_it_was_saved(load, data):
    expected = Settings(max_trials=2, language="français", pytest_args=("-k", "a b"))
    assert load(data).settings == expected


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("max_trails = 2", "`max_trails` is not a setting. The nearest is `max_trials`."),
        ("max-trials = 2.5", "`max-trials` must be a whole number"),
        ("max_trials = true", "`max_trials` must be a whole number"),
        ("timeout = -1", "`timeout` must be more than 0"),
        ("max_cost = nan", "`max_cost` must be a number"),
        ("model = 4", "`model` must be text"),
        ("exclude = [1]", "`exclude` must be a list of strings"),
        ('api_base = "localhost:1"', "http://"),
        ('api_key = "x"', "REFLEXION_API_KEY"),
        ("version = 2", "Upgrade"),
        ("model = ", "not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(load, text, told):
    with pytest.raises(CannotRun, match=re.escape(told)) as error:
        load(text.encode())
    assert str(user_config_file()) in str(error.value)


@pytest.mark.parametrize(
    "line",
    [
        'model = "openai/x"',
        'reflector-model = "openai/x"',
        'api_base = "http://127.0.0.1:1"',
        "max_cost = 100",
        "max_trials = 100",
        'isolation = "process"',
        "allow_network = true",
        'expose_paths = ["/"]',
        'pass_env = ["OPENAI_API_KEY"]',
        'python = "./run-me"',
        'prompts_dir = "prompts"',
        "auto_apply = true",
    ],
)
def test_a_project_cannot_spend_more_or_isolate_less(load, line):
    loaded = load(project=line)
    assert loaded.settings == Settings()
    assert "Ignored" in loaded.warnings[0]


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [field.name for field in fields(Settings) if f"`{field.name}`" not in manual] == []


def test_the_root_is_the_nearest_project_above_the_tests(project):
    root = project("--- apps/a/setup.cfg\n--- apps/a/tests/pytest.ini\n--- apps/b/test_b.py\n")
    assert find_root(root / "apps/a/tests/pytest.ini") == root / "apps/a"
    assert find_root(root / "apps/b/test_b.py") == root
