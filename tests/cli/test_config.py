import re
from dataclasses import fields
from pathlib import Path

import pytest

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import SetSetting, advice, user_config_file
from reflexion_engine.settings import Settings
from reflexion_sandbox.interpreter import find_interpreter
from reflexion_sandbox.request import SandboxOptions
from reflexion_server.config import grant, load_settings, save_user_settings
from reflexion_server.roots import find_root
from tests.support.checkouts import checkout, environment, git, shop_in


@pytest.fixture(autouse=True)
def no_setting_from_variables(private_user_folders, monkeypatch):
    monkeypatch.delenv("REFLEXION_MUTATION_SECONDS")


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


def grant_lines(root, **settings):
    values = [SetSetting.of(root, *setting) for setting in settings.items()]
    return [values[0].heading, *(value.line for value in values)]


TEXT = 'version = 1\nmax-trials = 2\nlanguage = "français"\npytest_args = ["-k", "a b"]\n'


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        "# café\n".encode("cp1252") + TEXT.encode(),
        f"[tool.reflexion]\n{TEXT}".encode(),
        TEXT.replace('["-k", "a b"]', "\"-k 'a b'\"").encode(),
    ],
)
def test_a_file_works_however_it_was_saved(load, data):
    expected = Settings(max_trials=2, language="français", pytest_args=("-k", "a b"))
    assert load(data).settings == expected


def test_a_value_in_another_encoding_is_not_guessed_at(load):
    with pytest.raises(CannotRun, match="Save it as UTF-8"):
        load(TEXT.encode("cp1252"))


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
        ("[projects.shop]", "absolute path"),
        ("projects = 1", "absolute path"),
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
        'model = "editor"',
        'model = "command"',
        'model_command = ["./run-me"]',
        'projects."/".allow_network = true',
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


def test_a_projects_table_holds_for_that_folder_alone(load, tmp_path, tmp_path_factory):
    inner, link = tmp_path / "vendored", tmp_path_factory.mktemp("links") / 'a "b" é'
    inner.mkdir()
    link.symlink_to(tmp_path)
    own = grant_lines(link, pass_env=["DB_*"], allow_network=True, model="command")
    lines = ['pass_env = ["CI"]', "[projects.'C:\\shop']", "model = 1", *own]
    settings = load("\n".join(lines).encode(), passEnv=["X"], model="editor").settings
    assert settings == Settings(pass_env=("CI", "DB_*", "X"), allow_network=True, model="command")
    assert load_settings(link, {"model": "none"}, "the command line").settings.model == "none"
    assert load_settings(inner).settings == Settings(pass_env=("CI",))
    assert f"`{own[1]}` under `{own[0]}`" in advice([SetSetting.of(link, "pass_env", ("DB_*",))])


@pytest.mark.parametrize("heading", ["", "[tool.reflexion]\n"])
@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_saving_keeps_the_rest_of_the_file(load, tmp_path, heading, ending, encoding):
    text = (
        f'# Mine.\n{heading}max-trials = 2  # é\nstrict = true\n[projects."/other"]\ncache = false'
    )
    load(text.replace("\n", ending).encode(encoding))
    real = user_config_file().rename(tmp_path / "dotfile")
    user_config_file().symlink_to(real)
    grant(tmp_path, pass_env=["A"])
    grant(tmp_path, pass_env=["B", "A"], allow_network=True)
    save_user_settings({"max_trials": 3, "strict": None, "model": "editor"})
    assert load_settings(tmp_path).settings == Settings(
        max_trials=3, model="editor", pass_env=("A", "B"), allow_network=True
    )
    saved = real.read_bytes().decode()
    assert saved.startswith(f"# Mine.\n{heading}max-trials = 3  # é\n".replace("\n", ending))
    assert "cache = false" in saved and user_config_file().is_symlink()


def test_saving_makes_the_file_but_never_rewrites_a_faulty_one(tmp_path):
    grant(tmp_path, allow_network=True)
    assert user_config_file().read_text().splitlines() == grant_lines(tmp_path, allow_network=True)
    with pytest.raises(CannotRun, match="must be a whole number"):
        save_user_settings({"max_trials": "many"})
    user_config_file().write_text("model = ")
    with pytest.raises(CannotRun, match="not valid TOML"):
        grant(tmp_path, allow_network=True)
    assert user_config_file().read_text() == "model = "


@pytest.mark.parametrize("text", ['["llm", "-s", "a, b,"]', "llm -s 'a, b,'"])
def test_a_command_in_a_variable_is_a_list_or_words(load, monkeypatch, text):
    monkeypatch.setenv("REFLEXION_MODEL_COMMAND", text)
    assert load().settings.model_command == ("llm", "-s", "a, b,")


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [field.name for field in fields(Settings) if f"`{field.name}`" not in manual] == []


def test_the_root_is_the_nearest_project_above_the_tests(project):
    root = project("--- apps/a/setup.cfg\n--- apps/a/tests/pytest.ini\n--- apps/b/test_b.py\n")
    assert find_root(root / "apps/a/tests/pytest.ini") == root / "apps/a"
    assert find_root(root / "apps/b/test_b.py") == root


def test_a_worktree_has_the_table_of_its_main_checkout_and_adds_to_it(tmp_path):
    main = checkout(tmp_path / "main", shop_in("a"))
    git(main, "worktree", "add", "-q", tree := tmp_path / "tree")
    environment(main / "a/tools/env")
    grant(main / "a", known_failures=["t.py::old"], allow_network=True, python="tools/env")
    grant(tree / "a", known_failures=["t.py::new"])
    settings = load_settings(tree / "a").settings
    assert settings.known_failures == ("t.py::old", "t.py::new") and settings.allow_network
    found = find_interpreter(tree / "a", SandboxOptions(python=Path(settings.python)))
    assert found.path.is_relative_to(main)
    assert load_settings(main / "a").settings.known_failures == ("t.py::old",)
    assert not load_settings(tree).settings.allow_network
