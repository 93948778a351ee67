/** The server's questions, and keeping what the user chose. The server leads the set-up. */

import * as vscode from "vscode";
import { storeKeys } from "./apiKey";
import { CHOSEN_MODEL } from "./models";
import type { Input, ModelChoice, Pick } from "./protocol";

export async function pick({ title, items }: Pick): Promise<number | null> {
  const plain = (text: string) => text.replaceAll("$(", "\\$(");
  const rows = items.map(({ label, detail }, index) => ({
    label: plain(label),
    detail: plain(detail),
    index,
  }));
  const picked = await vscode.window.showQuickPick(rows, { title, ignoreFocusOut: true });
  return picked?.index ?? null;
}

export async function input({ title, prompt, value, secret }: Input): Promise<string | null> {
  const options = { title, prompt, value, password: secret, ignoreFocusOut: true };
  return (await vscode.window.showInputBox(options)) ?? null;
}

export async function storeModel(
  { secrets, globalState }: vscode.ExtensionContext,
  choice: ModelChoice,
): Promise<boolean> {
  const settings = vscode.workspace.getConfiguration("reflexion");
  await settings.update("model", choice.model, vscode.ConfigurationTarget.Global);
  await settings.update("apiBase", choice.api_base ?? undefined, vscode.ConfigurationTarget.Global);
  if (choice.editor_model) await globalState.update(CHOSEN_MODEL, choice.editor_model);
  await storeKeys(secrets, choice);
  return true;
}
