"""All that the server knows of the editor."""

from pygls.protocol import LanguageServerProtocol

from reflexion_server.lsp.editor.client import Client
from reflexion_server.lsp.editor.documents import Documents
from reflexion_server.lsp.editor.workspace import Workspace


class Editor:
    def __init__(self, protocol: LanguageServerProtocol) -> None:
        self.client = Client(protocol)
        self.documents = Documents()
        self.workspace = Workspace(self.client, self.documents)
