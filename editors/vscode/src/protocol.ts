/** What the server adds to LSP. docs/lsp.md gives the meanings. Every string is plain text. */

import {
  type ApplyWorkspaceEditParams,
  NotificationType,
  RequestType,
} from "vscode-languageclient/node";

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
  setting?: string | null;
}

export interface Doubt {
  text: string;
  uri: string | null;
  line: number | null;
}

export interface Row {
  number: number;
  call: string;
  before: string;
  after: string;
  tested: boolean;
}

export interface Review {
  id: string;
  title: string;
  summary: string[];
  note: string | null;
  diff: string;
  state: "proved" | "checking" | "leads";
  folder: string;
  doubts: Doubt[];
  remarks: string[];
  behaviour: Row[];
  behaviour_note: string;
  expectations: string[];
  leads: { title: string; diff: string; doubts: Doubt[]; behaviour: Row[] }[];
  actions: string[];
  others: { id: string; title: string; folder: string }[];
  files: { uri: string; path: string; before: string | null; after: string }[];
}

export interface Applied {
  id: string;
  undone?: boolean;
  save: string[];
  unsaved: string[];
  needed?: string[];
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

export interface Pick {
  title: string;
  items: { label: string; detail: string }[];
}

export interface Input {
  title: string;
  prompt: string;
  value: string;
  secret: boolean;
}

export interface ModelChoice {
  model: string;
  api_base: string | null;
  key: string | null;
  editor_model: string | null;
  earlier?: unknown[];
}

export interface EditorModel {
  id: string;
  name: string;
  vendor: string;
  window: number;
  chosen: boolean;
}

export interface CompletionRequest {
  id: string;
  messages: { role: "system" | "user" | "assistant"; content: string }[];
  max_characters: number;
}

export interface Completion {
  text?: string;
  failure?: "consent" | "busy" | "quota" | "missing" | "other";
  message?: string;
}

export const pickAsked = new RequestType<Pick, number | null, void>("reflexion/pick");
export const inputAsked = new RequestType<Input, string | null, void>("reflexion/input");
export const modelChosen = new RequestType<ModelChoice, boolean, void>("reflexion/storeModel");
export const earlierAsked = new RequestType<object, unknown[], void>("reflexion/earlierModels");
export const modelsAsked = new RequestType<object, EditorModel[], void>("reflexion/models");
export const replyAsked = new RequestType<CompletionRequest, Completion, void>(
  "reflexion/complete",
);
export const keyChanged = new NotificationType<{ key: string | null }>("reflexion/key");
export const fileDeleted = new NotificationType<{ uri: string; unsaved: boolean }>(
  "reflexion/deleted",
);
export const statusChanged = new NotificationType<Status>("reflexion/status");
export const reviewOffered = new NotificationType<Review>("reflexion/review");
export const reviewClosed = new NotificationType<{ id: string }>("reflexion/reviewClosed");
export const patchApplied = new NotificationType<Applied>("reflexion/applied");
