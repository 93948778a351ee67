/** The model's key lives in secret storage, and reaches the server in its environment. */

import * as vscode from "vscode";
import { showMessage } from "./messages";

export const API_KEY = "apiKey";

export async function keyEnvironment(secrets: vscode.SecretStorage): Promise<NodeJS.ProcessEnv> {
  const key = await secrets.get(API_KEY);
  return key ? { REFLEXION_API_KEY: key } : {};
}

export async function askForKey(secrets: vscode.SecretStorage): Promise<void> {
  const key = await vscode.window.showInputBox({
    title: "Reflexion: API key for the model",
    prompt: "Kept in VS Code's secret storage. Tests never see it.",
    password: true,
    ignoreFocusOut: true,
  });
  if (!key?.trim()) return;
  await secrets.store(API_KEY, key.trim());
  void showMessage("info", "The API key is stored.");
}

export async function forgetKey(secrets: vscode.SecretStorage): Promise<void> {
  await secrets.delete(API_KEY);
  void showMessage("info", "The API key is cleared.");
}
