"""The command's arguments and help."""

import argparse
from typing import NoReturn

from reflexion_server import __version__

_OVERVIEW = """\
examples:
  reflexion fix                  fix the project's failing tests, and print the diff
  reflexion fix --apply          the same, and write the patch
  reflexion why                  prove why tests fail, with no model
  reflexion verify               judge the uncommitted change, whoever made it
  reflexion update-tests         the code is right: update the tests that fail
  reflexion add-tests            add the tests that the uncommitted change lacks
  reflexion doctor               check the interpreter, isolation and model
  reflexion show                 print the report of the last run
"""
_FIX_EXAMPLES = """\
examples:
  reflexion fix tests/test_stats.py::test_mean
  reflexion fix tests/test_stats.py | git apply
  reflexion fix --traceback crash.log
  reflexion fix --model ollama_chat/qwen2.5-coder:7b --apply
  reflexion fix --model openai/local --api-base http://127.0.0.1:8080/v1 --json

exit status:
  0 fixed   1 gave up   2 cannot run   3 nothing to fix   4 partly fixed   130 cancelled
"""
_VERIFY_EXAMPLES = """\
examples:
  reflexion verify                       the working tree against HEAD
  reflexion verify --staged              what `git commit` would record
  reflexion verify --base origin/main    the whole branch
  reflexion verify --patch agent.diff    a diff, applied to a copy

exit status:
  0 verified   1 rejected   2 cannot run   3 nothing to verify   4 inconclusive   130 cancelled
"""
_UPDATE_EXAMPLES = """\
Use this when the code is right and a test is stale. Only tests and their data change.

examples:
  reflexion update-tests
  reflexion update-tests tests/test_words.py::test_greeting --apply

exit status:
  0 updated   1 gave up   2 cannot run   3 no test fails   4 partly updated   130 cancelled
"""
_ADD_EXAMPLES = """\
Writes tests for the faults that `verify` finds the suite would miss. They record what the code
does today, so read each expectation. Naming tests or source files keeps to their lines.

examples:
  reflexion add-tests
  reflexion add-tests --base origin/main --apply

exit status:
  0 added   1 gave up   2 cannot run   3 nothing to add   130 cancelled
"""
_WHY_EXAMPLES = """\
Runs the test on older commits, after other tests and under other seeds. Needs no model.

examples:
  reflexion why
  reflexion why tests/test_stats.py::test_mean --json

exit status:
  0 explained   1 gave up   2 cannot run   3 no test fails   130 cancelled
"""
_SETTING = "setting:"


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="reflexion",
        description="Turn a failing test into a patch that is proved in a sandbox.",
        epilog=_OVERVIEW,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"reflexion {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    def command(name: str, handler: str, summary: str, epilog: str = "") -> _Parser:
        added = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        added.set_defaults(handler=f"reflexion_server.cli.{handler}")
        return added

    fix = command("fix", "fix:fix_command", "find and prove a patch", _FIX_EXAMPLES)
    _add_fix_arguments(fix)
    fix.add_argument(
        "--traceback", metavar="FILE", help="write a test for this crash, then fix it; - is stdin"
    )
    fix.add_argument("--with-tests", action="store_true", help="let the patch port the tests too")

    summary = "make failing tests expect what the code now does"
    update = command("update-tests", "fix:update_command", summary, _UPDATE_EXAMPLES)
    _add_fix_arguments(update)
    update.set_defaults(traceback=None, with_tests=False)

    add = command(
        "add-tests", "fix:add_command", "add the tests that a change lacks", _ADD_EXAMPLES
    )
    _add_fix_arguments(add, without_tests="all the changed lines")
    add.add_argument("--base", metavar="REV", help="compare with the merge base, not HEAD")
    add.set_defaults(traceback=None, with_tests=False)

    verify = command("verify", "verify:verify_command", "judge anybody's change", _VERIFY_EXAMPLES)
    _add_verify_arguments(verify)

    why = command("why", "why:why_command", "prove why tests fail", _WHY_EXAMPLES)
    why.add_argument(
        "tests", nargs="*", metavar="TEST", help="a node id, file or folder (default: all)"
    )
    why.add_argument("--json", action="store_true", help="print one JSON object")
    _add_setting(why, "timeout", "SECONDS", "time for the whole run")
    _add_root(why)
    _add_setting(why, "python", "PATH", "the interpreter (default: the project's own)")
    _add_setting(why, "isolation", "NAME", "auto, bubblewrap, landlock, seatbelt or process")

    serve = command("serve", "serve:serve_command", "run the language server on stdio")
    # Some LSP clients add this flag of their own accord.
    serve.add_argument("--stdio", action="store_true", help=argparse.SUPPRESS)

    doctor = command("doctor", "doctor:doctor_command", "check the set-up, and give remedies")
    _add_set_up_arguments(doctor)

    show = command("show", "stored:show_command", "print the report of a saved run")
    show.add_argument("run", nargs="?", metavar="RUN", help="a run's id (default: the last)")
    show.add_argument("--list", action="store_true", help="list the saved runs")
    show.add_argument("--prompts", action="store_true", help="include prompts and replies")
    show.add_argument("--json", action="store_true", help="print the outcome as JSON")
    _add_root(show)

    lessons = command("lessons", "stored:lessons_command", "list or clear the project's lessons")
    lessons.add_argument("action", nargs="?", choices=("list", "clear"), default="list")
    _add_root(lessons)

    if not words:
        parser.print_help()
        parser.exit(2)
    options, rest = parser.parse_known_args(words)
    if "handler" not in options:
        parser.error("name a command")
    # argparse takes positionals only in one stretch, and people put tests on both sides of a flag.
    if "tests" in options and not any(word.startswith("-") for word in rest):
        options.tests += rest
    elif rest:
        parser.error(f"unrecognised arguments: {' '.join(rest)}")
    return options


def flag_settings(options: argparse.Namespace) -> dict[str, object]:
    """The settings that flags gave, under the flags' own spelling."""
    given = ((key, value) for key, value in vars(options).items() if value is not None)
    return {key.removeprefix(_SETTING): value for key, value in given if key.startswith(_SETTING)}


def _add_fix_arguments(fix: _Parser, without_tests: str = "the project's failing tests") -> None:
    fix.add_argument(
        "tests",
        nargs="*",
        metavar="TEST",
        help=f"a node id, file or folder (default: {without_tests})",
    )
    fix.add_argument("--apply", action="store_true", help="write the patch to the project")
    fix.add_argument("--json", action="store_true", help="print one JSON object, not the diff")
    fix.add_argument("--hint", default="", metavar="TEXT", help="tell the model what you know")
    fix.add_argument("--retry", action="store_true", help="ask afresh, not from the reply cache")
    _add_switch(fix, "strict", "hold back a patch with a doubt, as a lead")
    _add_switch(fix, "no-search", "skip rules and search, and go straight to the model")
    _add_switch(fix, "no-cache", "neither read nor write cached replies and lessons")
    _add_setting(fix, "language", "NAME", "the language of notes")
    _add_set_up_arguments(fix)
    limits = fix.add_argument_group("limits, each for the whole run")
    _add_setting(limits, "max-trials", "N", "attempts by the model")
    _add_setting(limits, "timeout", "SECONDS", "time")
    _add_setting(limits, "max-cost", "USD", "money")
    _add_setting(limits, "max-tokens", "N", "tokens")
    _add_setting(limits, "max-calls", "N", "model calls")


def _add_verify_arguments(verify: _Parser) -> None:
    verify.add_argument(
        "tests", nargs="*", metavar="TEST", help="a node id, file or folder that must pass"
    )
    change = verify.add_mutually_exclusive_group()
    change.add_argument("--base", metavar="REV", help="compare with the merge base, not HEAD")
    change.add_argument("--patch", metavar="FILE", help="judge this diff; - reads standard input")
    verify.add_argument(
        "--staged", action="store_true", help="judge what `git commit` would record"
    )
    _add_switch(verify, "strict", "reject a doubt")
    verify.add_argument("--json", action="store_true", help="print one JSON object")
    verify.add_argument("--hook", action="store_true", help="act as a coding agent's stop hook")
    verify.add_argument("--allow-empty", action="store_true", help="exit 0 if nothing has changed")
    _add_switch(verify, "no-cache", "neither read nor write stored runs and verdicts")
    _add_setting(verify, "timeout", "SECONDS", "time for the whole run")
    group = verify.add_argument_group("set-up")
    _add_root(group)
    _add_setting(group, "python", "PATH", "the interpreter (default: the project's own)")
    _add_setting(group, "isolation", "NAME", "auto, bubblewrap, landlock, seatbelt or process")


def _add_set_up_arguments(parser: _Parser) -> None:
    group = parser.add_argument_group("set-up")
    _add_root(group)
    _add_setting(group, "python", "PATH", "the interpreter (default: the project's own)")
    _add_setting(group, "model", "NAME", "any litellm name (default: none)")
    _add_setting(group, "api-base", "URL", "the model's server")
    _add_setting(group, "isolation", "NAME", "auto, bubblewrap, landlock, seatbelt or process")


def _add_root(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--root", metavar="DIR", help="the project (default: found upwards)")


def _add_setting(parser: argparse._ActionsContainer, name: str, value: str, meaning: str) -> None:
    parser.add_argument(f"--{name}", dest=_SETTING + name, metavar=value, help=meaning)


def _add_switch(parser: _Parser, flag: str, meaning: str) -> None:
    """A flag that turns its setting on, or with `no-` off."""
    name = flag.removeprefix("no-")
    parser.add_argument(
        f"--{flag}", dest=_SETTING + name, action="store_const", const=name == flag, help=meaning
    )
