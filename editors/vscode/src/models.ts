/** VS Code's own language models, which answer the server when `model` is `editor`. */

import * as vscode from "vscode";
import type { Completion, CompletionRequest, EditorModel } from "./protocol";

export const CHOSEN_MODEL = "editorModel";

/** By the error's name or code. `Blocked` is a throttle that passes. */
const FAILURES: Record<string, Completion["failure"]> = {
  NoPermissions: "consent",
  Blocked: "busy",
  ChatRateLimited: "busy",
  ChatQuotaExceeded: "quota",
  NotFound: "missing",
};

function idOf({ vendor, id }: vscode.LanguageModelChat): string {
  return `${vendor}/${id}`;
}

export async function listModels(state: vscode.Memento): Promise<EditorModel[]> {
  return (await vscode.lm.selectChatModels()).map((model) => ({
    id: idOf(model),
    name: model.name,
    vendor: model.vendor,
    window: model.maxInputTokens,
    chosen: idOf(model) === state.get(CHOSEN_MODEL),
  }));
}

export async function complete(
  request: CompletionRequest,
  token: vscode.CancellationToken,
): Promise<Completion> {
  const { User, Assistant } = vscode.LanguageModelChatMessage;
  // The API has no system role.
  const messages = request.messages.map(({ role, content }) =>
    role === "assistant" ? Assistant(content) : User(content),
  );
  try {
    const model = (await vscode.lm.selectChatModels()).find((each) => idOf(each) === request.id);
    if (!model) return { failure: "missing" };
    const justification = "Reflexion sends it a failing test and the code around it, for a fix.";
    const response = await model.sendRequest(messages, { justification }, token);
    let text = "";
    for await (const piece of response.text) {
      text += piece;
      if (token.isCancellationRequested || text.length > request.max_characters) break;
    }
    return { text };
  } catch (error) {
    const { name, code, message } = error as Partial<vscode.LanguageModelError>;
    const failure = FAILURES[name ?? ""] ?? FAILURES[code ?? ""] ?? "other";
    return { failure, message: message ?? String(error) };
  }
}
