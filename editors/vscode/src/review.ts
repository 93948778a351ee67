/**
 * The review: one tab beside the user's work. It is no view, since showing a view would hide the
 * Search, chat or terminal that has the keyboard.
 */

import * as vscode from "vscode";
import type { Review } from "./protocol";
import { SUMMARY_COMMANDS, summaryPage } from "./summary";
import { fromServerUri } from "./uris";

const SCHEME = "reflexion-review";
const DIFF_PREFIX = "Reflexion diff: ";

export class ReviewView implements vscode.Disposable {
  current: Review | undefined;
  private panel: vscode.WebviewPanel | undefined;
  private readonly subscriptions = vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: (uri) => this.text(uri),
    }),
    vscode.commands.registerCommand("reflexion.compare", () => this.inTurn(() => this.openDiff())),
    vscode.window.tabGroups.onDidChangeTabs(markDiffActive),
    vscode.window.tabGroups.onDidChangeTabGroups(markDiffActive),
  );
  /** VS Code keeps a document's text for as long as its URI is the same. */
  private revision = Date.now();
  private drawn = Promise.resolve();

  constructor(private readonly changed: (review: Review | undefined) => void) {
    void closeDiffs(); // Those that a reload brought back are empty.
  }

  /** The keyboard stays where it is, unless the user asked to see the review. */
  offer(review: Review, asked = false): Promise<void> {
    return this.inTurn(async () => {
      const isNew = await this.replace(review);
      if (isNew || asked) this.reveal(asked);
      if (!this.panel) return;
      this.panel.title = `Reflexion: ${review.title}`;
      this.panel.webview.html = summaryPage(review);
    });
  }

  /** Closes the review with this id, or whichever is shown. */
  close(id?: string): Promise<void> {
    return this.inTurn(async () => {
      if (!this.current || (id ?? this.current.id) !== this.current.id) return;
      const nextFollows = id !== undefined && this.current.others.length > 0;
      await this.replace(undefined);
      if (!nextFollows) this.panel?.dispose();
      else if (this.panel) this.panel.webview.html = "";
    });
  }

  /** Leaves the review's group, so that what opens next neither hides it nor stays behind it. */
  async stepAside(): Promise<void> {
    if (this.panel?.active) {
      await vscode.commands.executeCommand("workbench.action.focusPreviousGroup");
    }
  }

  dispose(): void {
    this.panel?.dispose();
    this.subscriptions.dispose();
  }

  /** Opening and closing tabs takes a while, and must keep the order of the server's messages. */
  private inTurn(step: () => Promise<void>): Promise<void> {
    const done = this.drawn.then(step);
    this.drawn = done.catch(() => undefined);
    return done;
  }

  /** Whether the patch is another one now. */
  private async replace(review: Review | undefined): Promise<boolean> {
    const patchOf = (each?: Review) => JSON.stringify([each?.id, each?.title, each?.files]);
    const isNew = patchOf(review) !== patchOf(this.current);
    this.current = review;
    this.changed(review);
    await vscode.commands.executeCommand("setContext", "reflexion.reviewing", review !== undefined);
    await vscode.commands.executeCommand(
      "setContext",
      "reflexion.proved",
      review?.state === "proved",
    );
    if (isNew) {
      this.revision += 1;
      await closeDiffs();
    }
    return isNew;
  }

  private reveal(takeFocus: boolean): void {
    const { Beside } = vscode.ViewColumn;
    if (!this.panel) {
      this.panel = vscode.window.createWebviewPanel(
        "reflexion.review",
        "Reflexion",
        { viewColumn: Beside, preserveFocus: !takeFocus },
        { enableCommandUris: SUMMARY_COMMANDS, localResourceRoots: [] },
      );
      this.panel.onDidDispose(() => {
        this.panel = undefined;
      });
    } else if (takeFocus) {
      this.panel.reveal();
    } else if (!this.panel.visible) {
      this.panel.reveal(Beside, true); // The tab that hides it may be the one being typed in.
    }
  }

  /** VS Code's own diff of the whole files. */
  private async openDiff(): Promise<void> {
    if (!this.current) return;
    const side = (path: string, name: string) =>
      vscode.Uri.from({ scheme: SCHEME, path: `/${path}`, query: `${name}-${this.revision}` });
    const { files } = this.current;
    const title = DIFF_PREFIX + this.current.title;
    await closeDiffs();
    await this.stepAside();
    if (files[0] && files.length === 1) {
      const sides = [side(files[0].path, "before"), side(files[0].path, "after")];
      await vscode.commands.executeCommand("vscode.diff", ...sides, title, { preview: false });
    } else {
      const changes = files.map(({ uri, path, before }) => [
        fromServerUri(uri),
        before === null ? undefined : side(path, "before"),
        side(path, "after"),
      ]);
      await vscode.commands.executeCommand("vscode.changes", title, changes);
    }
  }

  private text(uri: vscode.Uri): string {
    const file = this.current?.files.find(({ path }) => `/${path}` === uri.path);
    return (uri.query.startsWith("before") ? file?.before : file?.after) ?? "";
  }
}

/** Puts the cursor on the patch's first change, where one undo takes it back. */
export async function revealChange({ files: [file] }: Review): Promise<void> {
  if (!file) return;
  const before = (file.before ?? "").split("\n");
  const changed = file.after.split("\n").findIndex((text, index) => text !== before[index]);
  await showLine(file.uri, Math.max(changed, 0));
}

/** Shows a line of a file, in a group where it does not hide the review. */
export async function showLine(uri: string, line: number): Promise<void> {
  const { activeTabGroup, all } = vscode.window.tabGroups;
  const group = [activeTabGroup, ...all].find(
    ({ activeTab }) => !(activeTab?.input instanceof vscode.TabInputWebview),
  );
  await vscode.window.showTextDocument(fromServerUri(uri), {
    selection: new vscode.Range(line, 0, line, 0),
    viewColumn: group?.viewColumn ?? vscode.ViewColumn.Beside,
    preview: false,
  });
}

// The stable API has no type for a multi-file diff's tab, so ours is known by its label.
function isDiff(tab: vscode.Tab | undefined): boolean {
  return !!tab?.label.startsWith(DIFF_PREFIX) && !(tab.input instanceof vscode.TabInputText);
}

async function closeDiffs(): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs).filter(isDiff);
  // A tab that is already closing makes this fail, which is as good as success.
  if (tabs.length) await vscode.window.tabGroups.close(tabs, true).then(undefined, () => false);
}

function markDiffActive(): void {
  const active = isDiff(vscode.window.tabGroups.activeTabGroup.activeTab);
  void vscode.commands.executeCommand("setContext", "reflexion.diffActive", active);
}
