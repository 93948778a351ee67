/** Wires the parts together. All repair logic is in the server. */

import type * as vscode from "vscode";
import { registerCommands } from "./commands";
import { saveApplied } from "./edits";
import { announceEnd } from "./messages";
import { patchApplied, reviewClosed, reviewOffered, statusChanged } from "./protocol";
import { ReviewView } from "./review";
import { Server } from "./server";
import { StatusItem } from "./status";

export function activate(context: vscode.ExtensionContext): void {
  const status = new StatusItem();
  const review = new ReviewView((waiting) => status.setReviewWaiting(waiting));
  const server = new Server(context, {
    connect(client) {
      client.onNotification(statusChanged, (run) => {
        status.update(run);
        if (run.state === "finished") void announceEnd(run);
      });
      client.onNotification(reviewOffered, (offered) => review.offer(offered));
      client.onNotification(reviewClosed, ({ id }) => review.close(id));
      client.onNotification(patchApplied, saveApplied);
    },
    availabilityChanged(problem) {
      status.reset(problem);
      void review.close();
    },
  });
  context.subscriptions.push(status, review, server, ...registerCommands(context, server, review));
  void server.restart();
}
