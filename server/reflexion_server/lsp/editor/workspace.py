"""The workspace folders, the projects inside them, and the editor's settings for each."""

from pathlib import Path

from lsprotocol import types

from reflexion_engine.errors import CannotRun
from reflexion_engine.records import Task
from reflexion_engine.settings import Settings, setting_name
from reflexion_engine.time_limits import ANSWER_SECONDS
from reflexion_server.config import LoadedSettings, load_settings
from reflexion_server.lsp.editor.client import Client
from reflexion_server.lsp.editor.documents import Documents
from reflexion_server.lsp.editor.paths import path_of, spelt_path_of
from reflexion_server.roots import find_root

SECTION = "reflexion"


class Workspace:
    def __init__(
        self, client: Client, documents: Documents, params: types.InitializeParams
    ) -> None:
        self._client = client
        self._documents = documents
        self._folders: dict[Path, str] = {}
        self._pushed: dict[str, object] = {}
        self._remembered: dict[Path, Settings] = {}

        uris = [folder.uri for folder in params.workspace_folders or ()]
        if not uris and params.root_uri:
            uris = [params.root_uri]
        elif not uris and params.root_path:
            uris = [Path(params.root_path).absolute().as_uri()]
        for uri in uris:
            self.add_folder(uri)
        options = params.initialization_options
        self._initial = _values(options) | _values(_section(options))

    def add_folder(self, uri: str) -> None:
        if path := path_of(uri):
            self._folders[path] = uri
        self.forget_settings()

    def remove_folder(self, folder: Path) -> None:
        self._folders.pop(folder, None)
        self.forget_settings()

    @property
    def folders(self) -> list[Path]:
        return list(self._folders)

    def first_folder(self) -> Path | None:
        return next(iter(self._folders), None)

    def folder_of(self, path: Path) -> Path | None:
        around = [folder for folder in self._folders if path.is_relative_to(folder)]
        return max(around, key=lambda folder: len(folder.parts), default=None)

    def root_of(self, path: Path) -> Path:
        """The project that a file belongs to, which never reaches above its workspace folder."""
        start = next(place for place in (path, *path.parents) if place.is_dir())
        folder = self.folder_of(path)
        root = find_root(start, default=folder)
        return folder if folder and not root.is_relative_to(folder) else root

    def uri_of(self, path: Path) -> str:
        """A path's URI as the editor spells it, so that it does not open the file a second time."""
        if document := self._documents.get(path):
            return document.uri
        folder = self.folder_of(path)
        spelt = spelt_path_of(self._folders[folder]) if folder else None
        return (spelt / path.relative_to(folder) if folder and spelt else path).as_uri()

    def settings_pushed(self, settings: object) -> None:
        self._pushed = _values(_section(settings))
        self.forget_settings()

    def forget_settings(self) -> None:
        self._remembered.clear()

    async def load_settings(self, root: Path, change: Task | None = None) -> LoadedSettings:
        """The settings, read afresh from every source. Raises CannotRun."""
        overrides = self._initial | await self._ask_for_settings(root)
        return load_settings(root, overrides, change=change)

    async def editor_settings(self, root: Path) -> Settings:
        """The editor's settings as last read, for lenses and saves, which come often."""
        if root not in self._remembered:
            try:
                self._remembered[root] = (await self.load_settings(root)).settings
            except CannotRun:
                return Settings()
        return self._remembered[root]

    async def _ask_for_settings(self, root: Path) -> dict[str, object]:
        if not self._client.can.configuration:
            return self._pushed
        folder = self.folder_of(root)
        scope = self._folders[folder] if folder else root.as_uri()
        item = types.ConfigurationItem(scope_uri=scope, section=SECTION)
        params = types.ConfigurationParams(items=[item])
        answer = await self._client.ask(types.WORKSPACE_CONFIGURATION, params, ANSWER_SECONDS)
        values = answer[0] if isinstance(answer, list) and answer else None
        return _values(values) if values else self._pushed


def _section(settings: object) -> object:
    return settings.get(SECTION) if isinstance(settings, dict) else None


def _values(settings: object) -> dict[str, object]:
    """The keys that are set, in one spelling so that a later source replaces an earlier one."""
    if not isinstance(settings, dict):
        return {}
    return {
        setting_name(key): value
        for key, value in settings.items()
        if key != SECTION and value not in (None, "")
    }
