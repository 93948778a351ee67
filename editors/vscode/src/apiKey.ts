/** The model's key lives in secret storage, and reaches the server in its environment. */

import * as vscode from "vscode";
import { showMessage } from "./messages";
import type { ModelChoice } from "./protocol";

export const API_KEY = "apiKey";
const EARLIER = "earlierModels-1";

/** The models that were used before, each with its address and key, as the server gave them. */
export async function earlierModels(secrets: vscode.SecretStorage): Promise<unknown[]> {
  return JSON.parse((await secrets.get(EARLIER)) ?? "[]");
}

export async function storeKeys(secrets: vscode.SecretStorage, choice: ModelChoice): Promise<void> {
  if (choice.earlier) await secrets.store(EARLIER, JSON.stringify(choice.earlier));
  // The last provider's key must not go to the next one.
  await (choice.key ? secrets.store(API_KEY, choice.key) : secrets.delete(API_KEY));
}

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
  await secrets.delete(EARLIER);
  void showMessage("info", "The API key is cleared, and so are those of earlier models.");
}
