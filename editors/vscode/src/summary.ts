/** The review's page. It has no scripts; its buttons are links to a few commands. */

import { DIFF_STYLE, diffHtml } from "./diff";
import { escaped, prose } from "./html";
import { TITLES } from "./messages";
import type { Doubt, Review, Row } from "./protocol";

export const SUMMARY_COMMANDS = [
  "apply",
  "discard",
  "retry",
  "wrong",
  "portTests",
  "marks",
  "report",
  "review",
  "allow",
  "chooseModel",
  "showPlace",
  "compare",
].map((name) => `reflexion.${name}`);

const STYLE = `
  body { max-width: 56em; padding: 0 12px 12px; line-height: 1.45; overflow-wrap: break-word; }
  h1 { font-size: 1.1em; margin: 2px 0 0; }
  h2 { font-size: 0.85em; margin: 14px 0 4px; text-transform: uppercase; }
  p { margin: 8px 0; white-space: pre-wrap; }
  a { text-decoration: none; }
  code { padding: 0 3px; color: inherit; font-size: 0.92em; white-space: pre-wrap; }
  ul { margin: 4px 0; padding-left: 18px; }
  .quiet { margin: 0; color: var(--vscode-descriptionForeground); }
  .warning { padding: 6px 8px; background: var(--vscode-inputValidation-warningBackground);
    border-left: 3px solid var(--vscode-editorWarning-foreground); }
  .place { margin: 8px 0 0; }
  .row { padding: 2px 0; border-top: 1px solid var(--vscode-checkbox-border); }
  .row code { padding: 0; background: none; }
  .results { display: flex; flex-wrap: wrap; gap: 0 8px; }
  .results > * { min-width: 0; }
  .results a { margin-left: auto; }
  /* At the top, since notifications cover the bottom. */
  nav { display: flex; flex-wrap: wrap; gap: 6px; padding: 8px 0;
    position: sticky; top: 0; background: var(--vscode-editor-background); }
  /* The next review takes this one's place, so a double click must not reach its buttons. */
  nav a { padding: 3px 10px; animation: arriving 0.5s; }
  @keyframes arriving { from, to { pointer-events: none; } }
  a.button { color: var(--vscode-button-secondaryForeground); border-radius: 4px;
    background: var(--vscode-button-secondaryBackground);
    border: 1px solid var(--vscode-checkbox-border); }
  a.primary { color: var(--vscode-button-foreground); background: var(--vscode-button-background); }
  a:hover { filter: brightness(1.15); }`;

export function summaryPage(review: Review): string {
  const { id, state } = review;
  const others = review.others.map(
    (other) =>
      `${link("review", { id: other.id }, prose(other.title))} in ${escaped(other.folder)}`,
  );
  const diff = (text: string) =>
    diffHtml(
      text,
      (path, line) => `<p class="place">${link("compare", {}, escaped(`${path}:${line}`))}</p>`,
    );
  const leads = review.leads.map((lead) =>
    section(escaped(lead.title), doubts(lead.doubts) + diff(lead.diff) + table(lead.behaviour, id)),
  );
  return `<!DOCTYPE html>
    <html lang="en">
    <head>
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
      <style>${STYLE}${DIFF_STYLE}</style>
    </head>
    <body>
      <nav>${buttons(review).join("")}</nav>
      <h1>${prose(review.title)}</h1>
      <p class="quiet">in ${escaped(review.folder)}${state === "checking" ? "" : ` · ${link("report", { id }, "Open the report")}`}</p>
      ${paragraph(review.note, state === "proved" ? "" : "warning")}
      ${section("Doubts", doubts(review.doubts))}
      ${diff(review.diff)}
      ${section("Old and new expectations", list(review.expectations.map((text) => `<code>${escaped(text)}</code>`)))}
      ${section("What changes", table(review.behaviour, id) + paragraph(review.behaviour_note, "quiet"))}
      ${leads.join("")}
      ${section("Files", review.files.length > 1 ? list(review.files.map(({ path }) => escaped(path))) : "")}
      ${section(state === "proved" ? "What was checked" : "So far", list(review.summary.map(prose)))}
      ${review.remarks.map((text) => paragraph(text, "warning")).join("")}
      ${section("Also waiting", list(others))}
    </body>
    </html>`;
}

function buttons({ id, state, actions }: Review): string[] {
  const button = (command: string, label: string, style = "button") =>
    link(command, { id }, label, style);
  if (state === "checking") return [button("discard", "Discard and stop")];
  return [
    state === "proved"
      ? button("apply", "Apply", "button primary")
      : button("compare", "Compare", "button primary"),
    button("discard", "Discard"),
    ...actions.map((action) => button(action, TITLES[action] ?? action)),
    button("retry", "Try Again…"),
  ];
}

function doubts(found: Doubt[]): string {
  const show = ({ text, uri, line }: Doubt) =>
    `<p class="warning">${prose(text)}${uri ? ` ${link("showPlace", { uri, line }, "Show")}` : ""}</p>`;
  return found.map(show).join("");
}

function table(rows: Row[], id: string): string {
  const code = (text: string) => `<code>${escaped(text)}</code>`;
  // Results share a line only while they fit on it, so that no word is broken for want of room.
  const show = (row: Row) => `<div class="row">
    ${code(row.call)}${row.tested ? ' <span class="quiet">tested</span>' : ""}
    <div class="results"><span class="quiet">was ${code(row.before)}</span>
      <span>now ${code(row.after)}</span>
      ${link("wrong", { id, wrong: row.number }, "Wrong?")}</div></div>`;
  return rows.map(show).join("");
}

function section(title: string, body: string): string {
  return body ? `<h2>${title}</h2>${body}` : "";
}

function list(items: string[]): string {
  return items.length ? `<ul>${items.map((item) => `<li>${item}</li>`).join("")}</ul>` : "";
}

function paragraph(text: string | null, style: string): string {
  return text ? `<p class="${style}">${prose(text)}</p>` : "";
}

function link(command: string, argument: object, html: string, style = ""): string {
  const query = encodeURIComponent(JSON.stringify([argument]));
  return `<a class="${style}" href="command:reflexion.${command}?${query}">${html}</a>`;
}
