/** The language server's life: when it may start, what it is told, and why it is not running. */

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
import { keyChanged } from "./protocol";
import { onInterpreterChange } from "./python";
import { chosenSettings } from "./settings";
import { fromServerUri, toServerUri } from "./uris";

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
  private readonly subscriptions: vscode.Disposable[];

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly listener: Listener,
  ) {
    this.subscriptions = [
      vscode.workspace.onDidGrantWorkspaceTrust(() => this.restart()),
      vscode.workspace.onDidChangeConfiguration((change) => {
        if (change.affectsConfiguration("reflexion.path")) void this.restart();
        else if (change.affectsConfiguration("reflexion")) this.settingsChanged();
      }),
      context.secrets.onDidChange(({ key }) => key === API_KEY && this.sendKey()),
      onInterpreterChange(() => this.settingsChanged()),
      vscode.workspace.onDidChangeTextDocument(() => this.dataFiles?.sync()),
      vscode.workspace.onDidSaveTextDocument(() => this.dataFiles?.sync()),
      vscode.workspace.onDidCloseTextDocument(() => this.dataFiles?.sync()),
    ];
  }

  /** Restarts take turns, so that there is never a second server. */
  restart(): Promise<void> {
    this.started = this.started.then(() => this.stop()).then(() => this.start());
    return this.started;
  }

  /** Runs a server command. If that is not possible, the user is told why. */
  async execute<Result>(name: string, argument: object = {}): Promise<Result | undefined> {
    await this.started;
    if (!vscode.workspace.isTrusted) {
      void askForTrust();
      return undefined;
    }
    if (!this.client?.isRunning()) await this.restart();
    const client = this.client;
    if (!client?.isRunning()) return undefined;
    try {
      await this.dataFiles?.sync();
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

async function askForTrust(): Promise<void> {
  const text = "Reflexion runs this project's tests, so it needs a trusted workspace.";
  if (await showMessage("warning", text, "Manage Trust")) {
    await vscode.commands.executeCommand("workbench.trust.manage");
  }
}
