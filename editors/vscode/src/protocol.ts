/** What the server adds to LSP. docs/lsp.md gives the meanings. Every string is plain text. */

import { type ApplyWorkspaceEditParams, NotificationType } from "vscode-languageclient/node";

export type Level = "info" | "warning" | "error" | "quiet";

export interface Target {
  uri?: string;
  line?: number;
  name?: string;
  tests?: string[];
}

export interface Status {
  id: string;
  state: "queued" | "running" | "finished";
  title: string;
  message: string;
  level?: Level;
  actions?: string[];
}

export interface Review {
  id: string;
  title: string;
  summary: string[];
  note: string | null;
  warnings: string[];
  files: { uri: string; path: string; before: string | null; after: string }[];
}

export interface Applied {
  save: string[];
  level: Level;
  message: string;
}

export interface Expected {
  uri: string;
  text: string | null;
  encoding?: string;
}

export interface CheckedEdit extends ApplyWorkspaceEditParams {
  expected?: Expected[];
}

export interface Note {
  uri: string;
  line: number;
  text: string;
}

export const statusChanged = new NotificationType<Status>("reflexion/status");
export const reviewOffered = new NotificationType<Review>("reflexion/review");
export const reviewClosed = new NotificationType<{ id: string }>("reflexion/reviewClosed");
export const patchApplied = new NotificationType<Applied>("reflexion/applied");
