/** The settings that the server is told. */

import * as vscode from "vscode";
import { contributes } from "../package.json";
import { selectedInterpreter } from "./python";

const declared = contributes.configuration.flatMap((group) =>
  Object.entries<{ scope: string } | undefined>(group.properties).map(([key, property]) => ({
    name: key.replace("reflexion.", ""),
    workspaceMaySet: property?.scope === "resource",
  })),
);

/** Only what was really set: a default sent from here would mask the user's config file. */
export async function chosenSettings(folder?: vscode.Uri): Promise<Record<string, unknown>> {
  const configuration = vscode.workspace.getConfiguration("reflexion", folder);
  const chosen: Record<string, unknown> = {};
  for (const { name, workspaceMaySet } of declared) {
    const values = configuration.inspect(name);
    const fromWorkspace = values?.workspaceFolderValue ?? values?.workspaceValue;
    const value = (workspaceMaySet ? fromWorkspace : undefined) ?? values?.globalValue;
    if (value !== undefined && name !== "path") chosen[name] = value;
  }
  chosen.python ||= await selectedInterpreter(folder);
  return chosen;
}

export function serverPathSetting(): string {
  const value = vscode.workspace.getConfiguration("reflexion").inspect("path")?.globalValue;
  return typeof value === "string" ? value.trim() : "";
}
