/** The page beside the diff. It has no scripts; its buttons are links to four commands. */

import type { Review } from "./protocol";

const BUTTONS = [
  { command: "reflexion.apply", label: "Apply", style: "button primary" },
  { command: "reflexion.discard", label: "Discard", style: "button" },
  { command: "reflexion.retry", label: "Try again with a hint…", style: "button wide" },
  { command: "reflexion.report", label: "Open the report", style: "wide" },
];

export const SUMMARY_COMMANDS = BUTTONS.map(({ command }) => command);

const STYLE = `
  body { padding: 0 16px 16px; line-height: 1.45; overflow-wrap: anywhere; }
  h1 { font-size: 1.1em; margin: 8px 0; }
  p { margin: 8px 0; white-space: pre-wrap; }
  code { display: inline-block; padding: 0 3px; color: inherit; font-size: 0.92em; }
  ul { margin: 8px 0; padding-left: 18px; }
  .warning { padding: 6px 8px; background: var(--vscode-inputValidation-warningBackground);
    border-left: 3px solid var(--vscode-editorWarning-foreground); }
  nav { display: grid; grid-template-columns: 1fr 1fr; gap: 8px; padding: 8px 0;
    position: sticky; bottom: 0; background: var(--vscode-sideBar-background); }
  a { padding: 4px 8px; text-align: center; text-decoration: none; }
  .wide { grid-column: span 2; }
  a.button { color: var(--vscode-button-secondaryForeground); border-radius: 4px;
    background: var(--vscode-button-secondaryBackground);
    border: 1px solid var(--vscode-checkbox-border); }
  a.primary { color: var(--vscode-button-foreground); background: var(--vscode-button-background); }
  a:hover { filter: brightness(1.15); }`;

export function summaryPage(review: Review): string {
  const argument = encodeURIComponent(JSON.stringify([{ id: review.id }]));
  const buttons = BUTTONS.map(
    ({ command, label, style }) =>
      `<a class="${style}" href="command:${command}?${argument}">${label}</a>`,
  );
  return `<!DOCTYPE html>
    <html lang="en">
    <head>
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
      <style>${STYLE}</style>
    </head>
    <body>
      <h1>${asHtml(review.title)}</h1>
      ${review.note ? `<p>${asHtml(review.note)}</p>` : ""}
      ${review.warnings.map((text) => `<p class="warning">${asHtml(text)}</p>`).join("")}
      <ul>${review.summary.map((text) => `<li>${asHtml(text)}</li>`).join("")}</ul>
      <nav>${buttons.join("")}</nav>
    </body>
    </html>`;
}

function asHtml(text: string): string {
  const escaped = text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
  return escaped.replace(/`([^`\n]+)`/g, "<code>$1</code>").replaceAll("_", "_<wbr>");
}
