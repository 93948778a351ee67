/** Wires the parts together. All repair logic is in the server. */

import type * as vscode from "vscode";
import { earlierModels } from "./apiKey";
import { registerCommands } from "./commands";
import { input, pick, storeModel } from "./dialogs";
import { saveApplied } from "./edits";
import { announceEnd } from "./messages";
import { complete, listModels } from "./models";
import * as protocol from "./protocol";
import { ReviewView } from "./review";
import { Server } from "./server";
import { StatusItem } from "./status";

export function activate(context: vscode.ExtensionContext): void {
  const status = new StatusItem();
  const review = new ReviewView((shown) => status.setReview(shown));
  const server = new Server(context, {
    connect(client) {
      client.onNotification(protocol.statusChanged, (run) => {
        status.update(run);
        if (run.state === "finished") void announceEnd(run);
      });
      client.onNotification(protocol.reviewOffered, (offered) => review.offer(offered));
      client.onNotification(protocol.reviewClosed, ({ id }) => review.close(id));
      client.onNotification(protocol.patchApplied, saveApplied);
      client.onRequest(protocol.pickAsked, pick);
      client.onRequest(protocol.inputAsked, input);
      client.onRequest(protocol.modelChosen, (choice) => storeModel(context, choice));
      client.onRequest(protocol.earlierAsked, () => earlierModels(context.secrets));
      client.onRequest(protocol.modelsAsked, () => listModels(context.globalState));
      client.onRequest(protocol.replyAsked, complete);
    },
    availabilityChanged(problem) {
      status.reset(problem);
      void review.close();
    },
  });
  context.subscriptions.push(status, review, server, ...registerCommands(context, server, review));
  server.startIfWanted();
}
