"""Loads the templates, the user's own first, and fits a prompt to its room."""

from collections.abc import Callable
from pathlib import Path

import jinja2
import jinja2.sandbox

from reflexion_engine.errors import CannotRun
from reflexion_engine.findings import CheckSetting
from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.models.base import Prompt
from reflexion_engine.settings import Role, Settings

_LEAST_BRIEFING = 600


class Templates:
    def __init__(self, settings: Settings, job: str, redactor: Redactor) -> None:
        """Loads the templates. Those in the folder `job` stand in for those of `fix`."""
        folders = [Path(__file__).parent]
        if settings.prompts_dir:
            folders.insert(0, Path(settings.prompts_dir).expanduser())
            if not folders[0].is_dir():
                raise CannotRun(f"{folders[0]} is not a folder.", CheckSetting("prompts_dir"))
        folders = [folder / job for folder in folders if job] + folders
        self._jinja = jinja2.sandbox.SandboxedEnvironment(
            loader=jinja2.FileSystemLoader(folders, encoding="utf-8-sig"),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        english = settings.language.lower() in ("english", "en")
        self._jinja.globals["language"] = settings.language
        self._jinja.globals["in_language"] = "" if english else f" in {settings.language}"
        self._jinja.globals["edits_tests"] = bool(job)
        self.redactor = redactor

    def prompt(
        self, role: Role, room: int, briefing: Callable[[int], str], **values: object
    ) -> Prompt:
        """A role's prompt. `briefing` is offered as many characters as the rest leaves."""

        def filled(text: str) -> tuple[str, str]:
            system, user = (
                self.render(f"{name}.txt", briefing=text, **values) for name in ("system", role)
            )
            return system, user

        rest = len(Prompt(*filled("")).text)
        text = self.redactor.hide(briefing(max(room - rest, _LEAST_BRIEFING)))
        system, user = filled(text)
        # Other trials and roles start with the same briefing, so providers may cache that far.
        return Prompt(system, user, stable=user.find(text) + len(text) if text in user else None)

    def render(self, name: str, /, **values: object) -> str:
        try:
            return self.redactor.hide(self._jinja.get_template(name).render(**values).strip())
        except (jinja2.TemplateError, UnicodeError) as error:
            raise CannotRun(
                f"The prompt template {name} is faulty: {error}. Correct it in prompts_dir."
            ) from None
