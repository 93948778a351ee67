/** Notifications. Their text comes partly from tests and models, and must stay text. */

import * as vscode from "vscode";
import type { Level, Status } from "./protocol";

const ACTIONS = [
  { name: "retry", title: "Try Again…" },
  { name: "report", title: "Open Report" },
];

export async function showMessage(
  level: Level,
  text: string,
  ...buttons: string[]
): Promise<string | undefined> {
  if (level === "quiet") return undefined;
  const show = {
    info: vscode.window.showInformationMessage,
    warning: vscode.window.showWarningMessage,
    error: vscode.window.showErrorMessage,
  }[level];
  // A notification turns `[label](command:...)` into a link that runs the command.
  return show(text.replaceAll("](", "]\u200b("), ...buttons);
}

export async function announceEnd(run: Status): Promise<void> {
  const actions = ACTIONS.filter(({ name }) => run.actions?.includes(name));
  const titles = actions.map(({ title }) => title);
  const choice = await showMessage(run.level ?? "info", run.message, ...titles);
  const action = actions.find(({ title }) => title === choice);
  if (action) await vscode.commands.executeCommand(`reflexion.${action.name}`, { id: run.id });
}
