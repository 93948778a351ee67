/** Applying a patch only to the text that it was made from, and saving it. */

import { basename } from "node:path";
import * as vscode from "vscode";
import type {
  ApplyWorkspaceEditRequest,
  ApplyWorkspaceEditResult,
} from "vscode-languageclient/node";
import { showMessage } from "./messages";
import type { Applied, CheckedEdit, Expected } from "./protocol";
import { fromServerUri } from "./uris";

const UNDO = "Undo";

/** Versions protect open files only, so every file's text is compared too. */
export async function applyChecked(
  params: CheckedEdit,
  apply: ApplyWorkspaceEditRequest.HandlerSignature,
): Promise<ApplyWorkspaceEditResult> {
  for (const file of params.expected ?? []) {
    const document = await openAsPythonReads(file);
    if (!holds(document, file.text)) {
      return { applied: false, failureReason: `${nameOf(file.uri)} has changed.` };
    }
    // Reopening raises a file's version, so the edit names the one that was compared.
    for (const change of params.edit.documentChanges ?? []) {
      if (document && "edits" in change && change.textDocument.uri === file.uri) {
        change.textDocument.version = document.version;
      }
    }
  }
  const result = await apply(params, new vscode.CancellationTokenSource().token);
  return "applied" in result ? result : { applied: false, failureReason: result.message };
}

export async function saveApplied(applied: Applied): Promise<void> {
  const left = [...applied.unsaved, ...(applied.needed ?? [])];
  const [only] = left;
  const saveTitle =
    only && (left.length > 1 ? "Save These Files" : `Save ${basename(fromServerUri(only).path)}`);
  const canUndo = applied.id && !applied.undone;
  const buttons = [...(saveTitle ? [saveTitle] : []), ...(canUndo ? [UNDO] : [])];
  if (applied.undone) await saveUnformatted(applied.save);
  if (!(await save(applied.save))) return;
  const chosen = await showMessage(applied.level, applied.message, ...buttons);
  if (chosen === UNDO) await vscode.commands.executeCommand("reflexion.undo", { id: applied.id });
  else if (chosen) await save(left);
}

/** So that the files are as they were. VS Code can do this only for the active editor. */
async function saveUnformatted(uris: string[]): Promise<void> {
  for (const uri of uris) {
    const document = await open(fromServerUri(uri));
    if (!document?.isDirty) continue;
    await vscode.window.showTextDocument(document);
    if (vscode.window.activeTextEditor?.document === document) {
      await vscode.commands.executeCommand("workbench.action.files.saveWithoutFormatting");
    }
  }
}

async function save(uris: string[]): Promise<boolean> {
  const failed: string[] = [];
  const saveOne = async (uri: string) => {
    const document = await open(fromServerUri(uri));
    if (document && !document.isDirty) return;
    // `save` also answers false for a file that auto-save has written already.
    if (!document || (!(await document.save()) && document.isDirty)) failed.push(nameOf(uri));
  };
  await Promise.all(uris.map(saveOne));
  if (failed.length) {
    void showMessage("warning", `The edit is made, but ${failed.join(", ")} could not be saved.`);
  }
  return !failed.length;
}

function holds(document: vscode.TextDocument | undefined, text: string | null): boolean {
  return document && text !== null ? same(document.getText(), text) : !document && text === null;
}

/** VS Code ignores Python's coding line, and would save a misread file with its accents lost. */
async function openAsPythonReads(file: Expected): Promise<vscode.TextDocument | undefined> {
  const document = await open(fromServerUri(file.uri));
  const mayBeMisread = file.text !== null && file.encoding && !file.encoding.startsWith("utf-8");
  if (!document || document.isDirty || !mayBeMisread || holds(document, file.text)) return document;
  return open(document.uri, file.encoding);
}

async function open(uri: vscode.Uri, codec?: string): Promise<vscode.TextDocument | undefined> {
  try {
    return await vscode.workspace.openTextDocument(uri, codec ? { encoding: idOf(codec) } : {});
  } catch {
    return undefined;
  }
}

/** VS Code's name for a Python codec. */
function idOf(codec: string): string {
  const plain = codec.replace(/[-_]/g, "").replace(/^cp(125\d|874)$/, "windows$1");
  return { big5: "cp950", cp932: "shiftjis", cp949: "euckr" }[plain] ?? plain;
}

function same(one: string, other: string): boolean {
  const plain = (text: string) => text.replace(/\r\n?/g, "\n").replace(/\n$/, "");
  return plain(one) === plain(other);
}

function nameOf(uri: string): string {
  return vscode.workspace.asRelativePath(fromServerUri(uri));
}
