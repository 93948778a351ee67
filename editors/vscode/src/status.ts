/** The status-bar item. One click does what its state calls for: cancel, review or repair. */

import * as vscode from "vscode";
import type { Review, Status } from "./protocol";
import type { Problem } from "./server";

interface Face {
  text: string;
  tooltip: string;
  command: string | vscode.Command;
  background?: string;
}

const IDLE: Face = {
  text: "$(wand) Reflexion",
  tooltip: "Show Reflexion's commands",
  command: { title: "", command: "workbench.action.quickOpen", arguments: [">Reflexion: "] },
};
const REVIEW: Face = {
  text: "$(diff) Reflexion: review the fix",
  tooltip: "A proved patch is waiting. Click to see it.",
  command: "reflexion.review",
  background: "statusBarItem.warningBackground",
};
const LEADS: Face = {
  text: "$(question) Reflexion: review the leads",
  tooltip: "No patch was proved. Click to compare those that merely pass the tests.",
  command: "reflexion.review",
};
const PROBLEMS: Record<Problem, Face> = {
  untrusted: {
    text: "$(shield) Reflexion: off",
    tooltip: "Reflexion runs nothing until you trust this workspace.",
    command: "workbench.trust.manage",
  },
  missing: {
    text: "$(error) Reflexion: no server",
    tooltip: "The reflexion command was not found. Click for the remedy.",
    command: "reflexion.restart",
    background: "statusBarItem.errorBackground",
  },
  stopped: {
    text: "$(error) Reflexion: stopped",
    tooltip: "The server has stopped. Click to start it again.",
    command: "reflexion.restart",
    background: "statusBarItem.errorBackground",
  },
};

export class StatusItem implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem(vscode.StatusBarAlignment.Left);
  private readonly editorChange = vscode.window.onDidChangeActiveTextEditor(() => this.draw());
  private readonly runs = new Map<string, Status>();
  private problem: Problem | undefined;
  private review: Review | undefined;

  constructor() {
    this.item.name = "Reflexion";
  }

  update(run: Status): void {
    if (run.state === "finished") this.runs.delete(run.id);
    else this.runs.set(run.id, run);
    this.draw();
  }

  setReview(review: Review | undefined): void {
    this.review = review;
    this.draw();
  }

  /** The server came or went, and its runs with it. */
  reset(problem: Problem | undefined): void {
    this.problem = problem;
    this.runs.clear();
    this.draw();
  }

  dispose(): void {
    this.editorChange.dispose();
    this.item.dispose();
  }

  private draw(): void {
    const face = this.face();
    this.item.text = face.text;
    this.item.tooltip = face.tooltip;
    this.item.command = face.command;
    this.item.backgroundColor = face.background
      ? new vscode.ThemeColor(face.background)
      : undefined;
    const inPython = vscode.window.activeTextEditor?.document.languageId === "python";
    if (inPython || face !== IDLE) this.item.show();
    else this.item.hide();
    void vscode.commands.executeCommand("setContext", "reflexion.running", this.runs.size > 0);
  }

  private face(): Face {
    if (this.problem) return PROBLEMS[this.problem];
    const [run, ...others] = this.runs.values();
    if (!run && !this.review) return IDLE;
    if (!run) {
      const face = this.review?.state === "leads" ? LEADS : REVIEW;
      const waiting = this.review?.others.length;
      return waiting ? { ...face, text: `${face.text} (+${waiting} more)` } : face;
    }
    const message = run.message.replaceAll("$(", "\\$(");
    const more = others.length ? ` (+${others.length} more)` : "";
    return {
      text: `$(loading~spin) Reflexion: ${message}${more} $(stop-circle) Cancel`,
      tooltip: `${run.title}. Click to cancel.`,
      command: "reflexion.cancel",
    };
  }
}
