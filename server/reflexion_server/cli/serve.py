"""`reflexion serve`."""

from argparse import Namespace

from reflexion_server.lsp.app import serve


def serve_command(_options: Namespace) -> int:
    return serve()
