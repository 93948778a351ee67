/** The review: a multi-file diff, with the summary and its buttons in the side bar. */

import * as vscode from "vscode";
import { showMessage } from "./messages";
import type { Review } from "./protocol";
import { SUMMARY_COMMANDS, summaryPage } from "./summary";
import { fromServerUri } from "./uris";

const SCHEME = "reflexion-review";
const SUMMARY_VIEW = "reflexion.summary";
const TAB_PREFIX = "Reflexion: ";
const TYPING_PAUSE_MS = 3000;

export class ReviewView implements vscode.Disposable {
  current: Review | undefined;
  private summary: vscode.WebviewView | undefined;
  private lastTyped = 0;
  private readonly subscriptions = vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: (uri) => this.text(uri),
    }),
    vscode.window.registerWebviewViewProvider(SUMMARY_VIEW, {
      resolveWebviewView: (view) => this.attachSummary(view),
    }),
    vscode.window.onDidChangeTextEditorSelection(({ kind }) => {
      if (kind === vscode.TextEditorSelectionChangeKind.Keyboard) this.lastTyped = Date.now();
    }),
    vscode.window.tabGroups.onDidChangeTabs(markDiffActive),
    vscode.window.tabGroups.onDidChangeTabGroups(markDiffActive),
  );
  private revision = 0;

  constructor(private readonly waitingChanged: (waiting: boolean) => void) {}

  async offer(review: Review): Promise<void> {
    if (JSON.stringify(review) === JSON.stringify(this.current)) return;
    await this.replace(review);
    // Opening the diff takes the focus, and with it the rest of what is being typed.
    if (Date.now() - this.lastTyped > TYPING_PAUSE_MS) return this.open();
    if (await showMessage("info", `${review.title} is ready.`, "Review")) await this.open();
  }

  async open(): Promise<void> {
    const review = this.current;
    if (!review) return void showMessage("info", "No fix is waiting for review.");
    const side = (path: string, name: string) =>
      vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query: `${name}-${this.revision}` });
    const changes = review.files.map(({ uri, path, before }) => [
      fromServerUri(uri),
      before === null ? undefined : side(path, "before"),
      side(path, "after"),
    ]);
    await vscode.commands.executeCommand(`${SUMMARY_VIEW}.open`, { preserveFocus: true });
    await closeDiffs();
    if (review !== this.current) return;
    await vscode.commands.executeCommand("vscode.changes", TAB_PREFIX + review.title, changes);
  }

  /** Closes the review with this id, or whichever is shown. */
  async close(id = this.current?.id): Promise<void> {
    if (this.current && id === this.current.id) await this.replace(undefined);
  }

  dispose(): void {
    this.subscriptions.dispose();
  }

  private async replace(review: Review | undefined): Promise<void> {
    this.current = review;
    this.revision += 1; // VS Code keeps a document's text for as long as its URI is the same.
    this.drawSummary();
    this.waitingChanged(review !== undefined);
    await vscode.commands.executeCommand("setContext", "reflexion.reviewing", review !== undefined);
    await closeDiffs();
  }

  private text(uri: vscode.Uri): string {
    const file = this.current?.files.find(({ path }) => `/${path}` === uri.path);
    return (uri.query.startsWith("before") ? file?.before : file?.after) ?? "";
  }

  private attachSummary(view: vscode.WebviewView): void {
    this.summary = view;
    view.webview.options = { enableCommandUris: SUMMARY_COMMANDS, localResourceRoots: [] };
    view.onDidDispose(() => {
      if (this.summary === view) this.summary = undefined;
    });
    this.drawSummary();
  }

  private drawSummary(): void {
    if (this.summary && this.current) this.summary.webview.html = summaryPage(this.current);
  }
}

/** Puts the cursor on the patch's first change, where one undo takes it back. */
export async function revealChange({ files: [file] }: Review): Promise<void> {
  if (!file) return;
  const before = (file.before ?? "").split("\n");
  const changed = file.after.split("\n").findIndex((text, index) => text !== before[index]);
  const start = new vscode.Position(Math.max(changed, 0), 0);
  const selection = new vscode.Range(start, start);
  await vscode.window.showTextDocument(fromServerUri(file.uri), { selection, preview: false });
}

// The stable API has no type for a multi-file diff's tab, so ours is known by its label.
function isDiff(tab: vscode.Tab | undefined): boolean {
  return !!tab?.label.startsWith(TAB_PREFIX) && !(tab.input instanceof vscode.TabInputText);
}

async function closeDiffs(): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs).filter(isDiff);
  // A tab that is already closing makes this fail, which is as good as success.
  if (tabs.length) await vscode.window.tabGroups.close(tabs).then(undefined, () => false);
}

function markDiffActive(): void {
  const active = isDiff(vscode.window.tabGroups.activeTabGroup.activeTab);
  void vscode.commands.executeCommand("setContext", "reflexion.diffActive", active);
}
