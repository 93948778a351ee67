/** `code new.py` opens an `untitled:` document with a path. The server knows it as a file. */

import * as vscode from "vscode";

export function toServerUri(uri: vscode.Uri): string {
  const hasPath = uri.scheme === "untitled" && uri.path.startsWith("/");
  return (hasPath ? uri.with({ scheme: "file", authority: "" }) : uri).toString();
}

export function fromServerUri(text: string): vscode.Uri {
  const uri = vscode.Uri.parse(text);
  const untitled = vscode.workspace.textDocuments.find(
    (document) => document.isUntitled && toServerUri(document.uri) === uri.toString(),
  );
  return untitled?.uri ?? uri;
}
