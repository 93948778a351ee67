/** The `reflexion.*` commands, for the palette, menus, code actions and lenses alike. */

import * as vscode from "vscode";
import { askForKey, forgetKey } from "./apiKey";
import { showMessage } from "./messages";
import type { Note, Review, Target } from "./protocol";
import { type ReviewView, revealChange, showLine } from "./review";
import type { Server } from "./server";
import { fromServerUri, toServerUri } from "./uris";

export function registerCommands(
  { secrets }: vscode.ExtensionContext,
  server: Server,
  review: ReviewView,
): vscode.Disposable[] {
  const shown = () => ({ id: review.current?.id });
  const commands: Record<string, (argument?: object) => unknown> = {
    fix: (target) => server.execute("fix", target ?? cursorTarget()),
    fixFailing: () => inProject(server, "fix", { tests: [] }),
    fixTraceback: async () => inProject(server, "fix", { traceback: await selectedOrCopied() }),
    updateTests: (target) => server.execute("updateTests", target ?? cursorTarget()),
    portTests: (target) => server.execute("portTests", target ?? cursorTarget()),
    why: (target) => server.execute("why", target ?? cursorTarget()),
    addTests: (which) => named(server, "addTests", which),
    marks: (which) => named(server, "marks", which),
    wrong: (row) => server.execute("wrong", row),
    verify: () => inProject(server, "verify", {}),
    run: (target) => server.execute("run", target ?? cursorTarget()),
    cancel: (run) => server.execute("cancel", run),
    review: (which) => showReview(server, review, which),
    apply: (which) => apply(server, review, which ?? shown()),
    discard: (which) => server.execute("discard", which ?? shown()),
    undo: (which) => server.execute("undo", which),
    chooseModel: (run) => server.execute("chooseModel", run),
    allow: (run) => server.execute("allow", run),
    showPlace: ({ uri, line }: Target = {}) => uri && showLine(uri, line ?? 0),
    retry: (which) => retry(server, which ?? shown()),
    notes: () => pickNote(server),
    dismiss: (note) => server.execute("dismiss", note ?? cursorTarget()),
    clear: () => server.execute("clear"),
    report: (run) => openReport(server, run),
    setApiKey: () => askForKey(secrets),
    clearApiKey: () => forgetKey(secrets),
    restart: () => server.restart(),
    showLog: () => server.log.show(),
  };
  return [
    ...Object.entries(commands).map(([name, handler]) =>
      // A button in the editor's title passes the editor's URI, which is not for the server.
      vscode.commands.registerCommand(`reflexion.${name}`, (argument?: object) =>
        handler(argument instanceof vscode.Uri ? undefined : argument),
      ),
    ),
    ...["fix", "why"].map((name) =>
      vscode.commands.registerCommand(`reflexion.${name}Item`, (item?: vscode.TestItem) =>
        server.execute(name, item ? itemTarget(item) : cursorTarget()),
      ),
    ),
  ];
}

function cursorTarget(): Target {
  const editor = vscode.window.activeTextEditor;
  const uri = editor && toServerUri(editor.document.uri);
  return editor && uri?.startsWith("file:") ? { uri, line: editor.selection.active.line } : {};
}

/** The Python extension's ids end in pytest's own name, which tells parameter cases apart. */
function itemTarget({ id, uri, range }: vscode.TestItem): Target {
  if (!uri) return {};
  const name = /\.py::(.+)$/s.exec(id)?.[1];
  return { uri: toServerUri(uri), ...(name ? { name } : { line: range?.start.line }) };
}

async function selectedOrCopied(): Promise<string> {
  const editor = vscode.window.activeTextEditor;
  const selected = editor?.document.getText(editor.selection) ?? "";
  // A word that happens to be selected is no traceback.
  return /\s/.test(selected.trim()) ? selected : vscode.env.clipboard.readText();
}

/** Runs a command on what a button names, or else on the project of the open file. */
function named(server: Server, command: string, which?: object): Promise<unknown> {
  return which ? server.execute(command, which) : inProject(server, command, {});
}

/** Runs a command on the project of the open file. */
async function inProject(server: Server, command: string, argument: object): Promise<void> {
  let { uri } = cursorTarget();
  // A log may be open from anywhere.
  if ("traceback" in argument && uri && !vscode.workspace.getWorkspaceFolder(fromServerUri(uri)))
    uri = undefined;
  if (!uri && (vscode.workspace.workspaceFolders?.length ?? 0) > 1) {
    uri = (await vscode.window.showWorkspaceFolderPick())?.uri.toString();
    if (!uri) return;
  }
  await server.execute(command, { ...argument, uri });
}

async function apply(server: Server, review: ReviewView, which: object): Promise<void> {
  const reviewed = review.current;
  await review.stepAside();
  const result = await server.execute<{ applied: boolean }>("apply", which);
  if (result?.applied && reviewed) await revealChange(reviewed);
}

async function showReview(server: Server, view: ReviewView, which?: object): Promise<void> {
  const review = await server.execute<Review | null>("review", which);
  if (review) await view.offer(review, true);
}

async function retry(server: Server, which: object): Promise<void> {
  const hint = await vscode.window.showInputBox({
    title: "Reflexion: try again",
    prompt: "What should the next attempt know? You may leave this empty.",
    placeHolder: "The rounding is right; look at the discount.",
    ignoreFocusOut: true,
  });
  if (hint !== undefined) await server.execute("retry", { ...which, hint });
}

async function pickNote(server: Server): Promise<void> {
  const notes = await server.execute<Note[]>("notes");
  if (!notes) return;
  if (!notes.length) return void showMessage("info", "Reflexion has no notes.");
  const items = notes.map(({ uri, line, text }) => ({
    label: `${vscode.workspace.asRelativePath(fromServerUri(uri))}:${line + 1}`,
    detail: text.replace(/\s+/g, " "),
    uri: fromServerUri(uri),
    selection: new vscode.Range(line, 0, line, 0),
  }));
  const picked = await vscode.window.showQuickPick(items, {
    title: "Reflexion's notes",
    matchOnDetail: true,
  });
  if (!picked) return;
  const editor = await vscode.window.showTextDocument(picked.uri, { selection: picked.selection });
  const { lineNumber, firstNonWhitespaceCharacterIndex: column } = editor.document.lineAt(
    editor.selection.active,
  );
  editor.selection = new vscode.Selection(lineNumber, column, lineNumber, column);
  await vscode.commands.executeCommand("editor.action.showHover");
}

async function openReport(server: Server, run?: object): Promise<void> {
  const report = await server.execute<{ uri: string } | null>("report", run);
  if (!report) return;
  await vscode.commands.executeCommand("markdown.showPreview", vscode.Uri.parse(report.uri));
}
