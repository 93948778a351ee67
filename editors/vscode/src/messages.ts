/** Notifications. Their text comes partly from tests and models, and must stay text. */

import * as vscode from "vscode";
import type { Level, Status } from "./protocol";

/** The button for each of the server's actions, which are also the names of our commands. */
export const TITLES: Record<string, string> = {
  retry: "Try Again…",
  report: "Open Report",
  review: "Review",
  chooseModel: "Choose Model…",
  allow: "Allow for This Project…",
  why: "Why Does This Fail?",
  addTests: "Add Tests",
  portTests: "Port Tests Too",
  marks: "Marks and Hints…",
  openSetting: "Open Setting",
};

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
  const actions = [...(run.setting ? ["openSetting"] : []), ...(run.actions ?? [])];
  const titles = actions.flatMap((name) => TITLES[name] ?? []);
  const choice = await showMessage(run.level ?? "info", run.message, ...titles);
  const action = actions.find((name) => choice && TITLES[name] === choice);
  if (action === "openSetting") {
    const name = run.setting?.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
    await vscode.commands.executeCommand("workbench.action.openSettings", `reflexion.${name}`);
  } else if (action) {
    await vscode.commands.executeCommand(`reflexion.${action}`, { id: run.id });
  }
}
