/** The language server's life: when it may start, what it is told, and why it is not running. */

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  type DynamicFeature,
  ExecuteCommandRequest,
  LanguageClient,
  MessageType,
  RevealOutputChannelOn,
  ShowMessageNotification,
  State,
  type StaticFeature,
} from "vscode-languageclient/node";
import { API_KEY, keyEnvironment } from "./apiKey";
import { DataFiles } from "./dataFiles";
import { applyChecked } from "./edits";
import { findServer, offerInstall } from "./install";
import { showMessage } from "./messages";
import { fileDeleted, keyChanged } from "./protocol";
import { onInterpreterChange } from "./python";
import { chosenSettings } from "./settings";
import { fromServerUri, toServerUri } from "./uris";

const USED_HERE = "used";
const DOUBLE_CLICK_MS = 500;

export type Problem = "untrusted" | "missing" | "stopped";

export interface Listener {
  connect(client: LanguageClient): void;
  availabilityChanged(problem: Problem | undefined): void;
}

export class Server implements vscode.Disposable {
  readonly log = vscode.window.createOutputChannel("Reflexion", { log: true });
  private client: LanguageClient | undefined;
  private dataFiles: DataFiles | undefined;
  private started = Promise.resolve();
  private isWanted = false;
  private lastCommand = { what: "", at: 0 };
  private readonly subscriptions: vscode.Disposable[];

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly listener: Listener,
  ) {
    this.subscriptions = [
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.isWanted && this.restart()),
      vscode.workspace.onDidOpenTextDocument(() => this.startIfWanted()),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (this.isWanted && change.affectsConfiguration("reflexion.path")) void this.restart();
        else if (change.affectsConfiguration("reflexion")) this.settingsChanged();
      }),
      context.secrets.onDidChange(({ key }) => key === API_KEY && this.sendKey()),
      onInterpreterChange(() => this.settingsChanged()),
      vscode.workspace.onDidChangeTextDocument(() => this.dataFiles?.sync()),
      vscode.workspace.onDidSaveTextDocument(() => this.dataFiles?.sync()),
      vscode.workspace.onDidCloseTextDocument(() => this.dataFiles?.sync()),
    ];
  }

  /** Starts for a Python file, or where an earlier window may have left notes and reviews. */
  startIfWanted(): void {
    if (this.isWanted) return;
    const hasPython = vscode.workspace.textDocuments.some((it) => it.languageId === "python");
    if (hasPython || this.context.workspaceState.get(USED_HERE)) void this.restart();
  }

  /** Restarts take turns, so that there is never a second server. */
  restart(): Promise<void> {
    this.isWanted = true;
    this.started = this.started.then(() => this.stop()).then(() => this.start());
    return this.started;
  }

  /** Runs a server command. If that is not possible, the user is told why. */
  async execute<Result>(name: string, argument: object = {}): Promise<Result | undefined> {
    if (this.isSecondClick(name, argument)) return undefined;
    await this.started;
    if (!vscode.workspace.isTrusted) {
      void askForTrust();
      return undefined;
    }
    if (!this.client?.isRunning()) await this.restart();
    const client = this.client;
    if (!client?.isRunning()) return undefined;
    try {
      void this.context.workspaceState.update(USED_HERE, true);
      await this.dataFiles?.sync();
      await reportDeletedFiles(client);
      const command = `reflexion.${name}`;
      return await client.sendRequest(ExecuteCommandRequest.type, {
        command,
        arguments: [argument],
      });
    } catch (error) {
      if (client === this.client) void this.reportFailure(`Reflexion's ${name} failed`, error);
      return undefined;
    }
  }

  dispose(): void {
    for (const subscription of this.subscriptions) subscription.dispose();
    void this.stop().then(() => this.log.dispose());
  }

  /** The id is not compared, since a second click may land on the next review's button. */
  private isSecondClick(name: string, argument: object): boolean {
    const last = this.lastCommand;
    const what = JSON.stringify([name, { ...argument, id: undefined }]);
    this.lastCommand = { what, at: Date.now() };
    return what === last.what && this.lastCommand.at - last.at < DOUBLE_CLICK_MS;
  }

  private async start(): Promise<void> {
    if (!vscode.workspace.isTrusted) return this.listener.availabilityChanged("untrusted");
    const command = findServer();
    if (!command) {
      this.listener.availabilityChanged("missing");
      return void offerInstall();
    }
    try {
      this.client = this.createClient(command, await keyEnvironment(this.context.secrets));
      await this.client.start();
    } catch (error) {
      this.listener.availabilityChanged("stopped");
      void this.reportFailure(`${command} did not start`, error);
    }
  }

  private async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose(10_000).catch((error) => this.log.warn(`Stopping failed: ${error}`));
  }

  private createClient(command: string, key: NodeJS.ProcessEnv): LanguageClient {
    // Not started in the workspace, whose files must have no say in the server's own process.
    const options = { cwd: homedir(), env: { ...process.env, ...key } };
    const client = new ReviewingClient(
      "reflexion",
      "Reflexion",
      { command, args: ["serve"], options },
      {
        documentSelector: [
          { language: "python", scheme: "file" },
          { language: "python", scheme: "untitled", pattern: "**/*.py" },
        ],
        outputChannel: this.log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        uriConverters: { code2Protocol: toServerUri, protocol2Code: fromServerUri },
        middleware: {
          workspace: {
            configuration: ({ items }) =>
              Promise.all(
                items.map(({ scopeUri }) =>
                  chosenSettings(scopeUri ? fromServerUri(scopeUri) : undefined),
                ),
              ),
            // The library would push the whole section, defaults included. This makes the server ask.
            didChangeConfiguration: (_sections, next) => next(undefined),
            handleApplyEdit: applyChecked,
          },
        },
      },
    );
    client.onNotification(ShowMessageNotification.type, ({ type, message }) => {
      const serious = type === MessageType.Error ? "error" : "warning";
      void showMessage(type <= MessageType.Warning ? serious : "info", message);
    });
    client.onDidChangeState(({ newState }) => {
      this.dataFiles = newState === State.Running ? new DataFiles(client) : undefined;
      const lost = newState === State.Stopped && client === this.client;
      this.listener.availabilityChanged(lost ? "stopped" : undefined);
    });
    this.listener.connect(client);
    return client;
  }

  /** Not by a restart, which would end the runs. */
  private async sendKey(): Promise<void> {
    await this.started;
    const environment = { ...process.env, ...(await keyEnvironment(this.context.secrets)) };
    const key = environment.REFLEXION_API_KEY ?? null;
    if (this.client?.isRunning()) await this.client.sendNotification(keyChanged, { key });
  }

  private settingsChanged(): void {
    if (!this.client?.isRunning()) return;
    void this.client.sendNotification(DidChangeConfigurationNotification.type, { settings: null });
  }

  private async reportFailure(what: string, error: unknown): Promise<void> {
    const reason = error instanceof Error ? error.message : String(error);
    if (await showMessage("error", `${what}: ${reason}`, "Show Log")) this.log.show();
  }
}

class ReviewingClient extends LanguageClient {
  protected override fillInitializeParams(
    params: Parameters<NonNullable<StaticFeature["fillInitializeParams"]>>[0],
  ): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = {
      reflexion: {
        review: true,
        previews: true,
        dialogs: true,
        models: true,
        settings: true,
        keys: true,
        status: true,
        progress: false,
      },
    };
  }

  /** The extension owns the `reflexion.*` commands, so that they answer with no server too. */
  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    const method = "registrationType" in feature && feature.registrationType.method;
    if (method !== ExecuteCommandRequest.method) super.registerFeature(feature);
  }
}

/** A new buffer is `untitled:`, so a `file:` document with no file has lost it. */
async function reportDeletedFiles(client: LanguageClient): Promise<void> {
  for (const { uri, isDirty } of vscode.workspace.textDocuments) {
    if (uri.scheme === "file" && !existsSync(uri.fsPath)) {
      await client.sendNotification(fileDeleted, { uri: toServerUri(uri), unsaved: isDirty });
    }
  }
}

async function askForTrust(): Promise<void> {
  const text = "Reflexion runs this project's tests, so it needs a trusted workspace.";
  if (await showMessage("warning", text, "Manage Trust")) {
    await vscode.commands.executeCommand("workbench.trust.manage");
  }
}
