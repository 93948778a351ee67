/**
 * Shows the server each file that is not Python for as long as it has unsaved edits, since a test
 * may read it. A saved one is left to the disk, which has its exact bytes.
 */

import * as vscode from "vscode";
import {
  DidChangeTextDocumentNotification,
  DidCloseTextDocumentNotification,
  DidOpenTextDocumentNotification,
  type LanguageClient,
} from "vscode-languageclient/node";
import { toServerUri } from "./uris";

export class DataFiles {
  private sentVersions = new Map<string, number>();

  constructor(private readonly client: LanguageClient) {}

  async sync(): Promise<void> {
    const { client, sentVersions: before } = this;
    const sending: Promise<void>[] = [];
    this.sentVersions = new Map();
    for (const document of vscode.workspace.textDocuments) {
      const { isDirty, languageId, version } = document;
      const uri = toServerUri(document.uri);
      if (!isDirty || languageId === "python" || !uri.startsWith("file:")) continue;
      this.sentVersions.set(uri, version);
      if (before.get(uri) === version) continue;
      const text = document.getText();
      sending.push(
        before.has(uri)
          ? client.sendNotification(DidChangeTextDocumentNotification.type, {
              textDocument: { uri, version },
              contentChanges: [{ text }],
            })
          : client.sendNotification(DidOpenTextDocumentNotification.type, {
              textDocument: { uri, languageId, version, text },
            }),
      );
    }
    for (const uri of before.keys()) {
      if (this.sentVersions.has(uri)) continue;
      const params = { textDocument: { uri } };
      sending.push(client.sendNotification(DidCloseTextDocumentNotification.type, params));
    }
    await Promise.all(sending);
  }
}
