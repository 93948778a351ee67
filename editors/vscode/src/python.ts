/** The interpreter selected in Microsoft's Python extension, which need not be installed. */

import * as vscode from "vscode";

interface EnvironmentPath {
  path: string;
}

interface Environments {
  onDidChangeActiveEnvironmentPath: vscode.Event<EnvironmentPath>;
  getActiveEnvironmentPath(folder?: vscode.Uri): EnvironmentPath;
  resolveEnvironment(
    environment: EnvironmentPath,
  ): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
}

export async function selectedInterpreter(folder?: vscode.Uri): Promise<string | undefined> {
  try {
    const api = await environments();
    const selected = await api?.resolveEnvironment(api.getActiveEnvironmentPath(folder));
    return selected?.executable.uri?.fsPath;
  } catch {
    return undefined; // The server then finds the project's environment itself.
  }
}

export function onInterpreterChange(listener: () => void): vscode.Disposable {
  let selection: vscode.Disposable | undefined;
  const subscribe = async () => {
    const api = await environments().catch(() => undefined);
    if (!api || selection) return;
    selection = api.onDidChangeActiveEnvironmentPath(listener);
    listener();
  };
  void subscribe();
  return vscode.Disposable.from(
    vscode.extensions.onDidChange(subscribe),
    vscode.workspace.onDidGrantWorkspaceTrust(subscribe),
    { dispose: () => selection?.dispose() },
  );
}

async function environments(): Promise<Environments | undefined> {
  if (!vscode.workspace.isTrusted) return undefined;
  const python = vscode.extensions.getExtension<{ environments: Environments }>("ms-python.python");
  return (await python?.activate())?.environments;
}
