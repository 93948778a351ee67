/** Finding the `reflexion` command, and the remedy when it is missing. */

import { accessSync, constants, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join, resolve } from "node:path";
import * as vscode from "vscode";
import { showMessage } from "./messages";
import { serverPathSetting } from "./settings";

const INSTALLERS = [
  { program: "uv", args: ["tool", "install"] },
  { program: "pipx", args: ["install"] },
];
const INSTALL = "Install from Clone…";
const SET_PATH = "Set Path";
const RETRY = "Look Again";

export function findServer(): string | undefined {
  const setting = serverPathSetting();
  if (!/[\\/]/.test(setting)) return findProgram(setting || "reflexion");
  const path = resolve(homedir(), setting.replace(/^~[\\/]/, ""));
  return isProgram(path) ? path : undefined;
}

export async function offerInstall(): Promise<void> {
  const setting = serverPathSetting();
  const installer = INSTALLERS.map(({ program, args }) => ({
    path: findProgram(program),
    args,
  })).find(({ path }) => path && !setting);
  const text = setting
    ? `Reflexion's server is not at ${setting}. Correct or empty the setting reflexion.path.`
    : "Reflexion's server is not installed. Run: uv tool install /path/to/reflexion-lsp";
  const choices = installer ? [INSTALL, SET_PATH, RETRY] : [SET_PATH, RETRY];
  const choice = await showMessage("error", text, ...choices);
  if (choice === SET_PATH) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "reflexion.path");
  } else if (choice === RETRY) {
    await vscode.commands.executeCommand("reflexion.restart");
  } else if (choice === INSTALL && installer?.path) {
    await installFromClone(installer.path, installer.args);
  }
}

async function installFromClone(installer: string, args: string[]): Promise<void> {
  const chosen = await vscode.window.showOpenDialog({
    title: "Choose your clone of reflexion-lsp",
    openLabel: "Install",
    canSelectFiles: false,
    canSelectFolders: true,
  });
  const clone = chosen?.[0]?.fsPath;
  if (!clone) return;
  if (!statSync(join(clone, "server", "reflexion_server"), { throwIfNoEntry: false })) {
    return void showMessage("error", `${clone} is not a clone of reflexion-lsp.`);
  }
  const task = new vscode.Task(
    { type: "process" },
    vscode.TaskScope.Workspace,
    "Install the server",
    "Reflexion",
    new vscode.ProcessExecution(installer, [...args, clone], { cwd: clone }),
  );
  const ended = vscode.tasks.onDidEndTask(({ execution }) => {
    if (execution.task.name !== task.name) return;
    ended.dispose();
    void vscode.commands.executeCommand("reflexion.restart");
  });
  await vscode.tasks.executeTask(task);
}

/** Relative PATH entries are passed over: they could name a program in the workspace. */
function findProgram(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local", "bin")];
  const file = process.platform === "win32" ? `${name}.exe` : name;
  return folders
    .filter(isAbsolute)
    .map((folder) => join(folder, file))
    .find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
