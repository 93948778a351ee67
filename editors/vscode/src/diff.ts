/** A unified diff as HTML for a narrow tab: changed lines wrap, so that none is cut off. */

import { escaped } from "./html";

export const DIFF_STYLE = `
  .hunk { margin: 4px 0; font-family: var(--vscode-editor-font-family); tab-size: 4;
    border: 1px solid var(--vscode-checkbox-border); }
  .hunk div { padding: 0 4px 0 calc(2ch + 4px); text-indent: -2ch; white-space: pre-wrap; }
  .hunk .same { white-space: pre; overflow: hidden; text-overflow: ellipsis;
    color: var(--vscode-descriptionForeground); }
  .removed { background: var(--vscode-diffEditor-removedLineBackground); }
  .added { background: var(--vscode-diffEditor-insertedLineBackground); }
  mark { color: inherit; font-weight: bold; }
  .removed mark { background: var(--vscode-diffEditor-removedTextBackground); }
  .added mark { background: var(--vscode-diffEditor-insertedTextBackground); }`;

const STYLES: Record<string, string> = { "-": "removed", "+": "added", " ": "same" };
const FILE_HEADER = /^--- .*\n\+\+\+ b\/(.*?)\t?\n(?=@@ )/m;
const HUNK_HEADER = /^@@ \S+ \+(\d+).*\n/m;

/** `heading` gives the HTML above each hunk, from its file and its first changed line. */
export function diffHtml(diff: string, heading: (path: string, line: number) => string): string {
  const parts = sections(diff, FILE_HEADER).flatMap(([path, hunks]) =>
    sections(hunks, HUNK_HEADER).map(([start, text]) => {
      const lines = text.split("\n").filter((line) => line.charAt(0) in STYLES);
      const context = lines.findIndex((line) => !line.startsWith(" "));
      return heading(path, Number(start) + context) + hunkHtml(lines);
    }),
  );
  return parts.join("");
}

/** What each header captures, with the text that follows it. */
function sections(text: string, header: RegExp): [string, string][] {
  const [, ...parts] = text.split(header);
  return parts.flatMap((part, index) => (index % 2 ? [] : [[part, parts[index + 1] ?? ""]]));
}

function hunkHtml(lines: string[]): string {
  const indents = lines.map((line) => line.slice(1).search(/\S/)).filter((indent) => indent >= 0);
  const shared = indents.length ? Math.min(...indents) : 0;
  const codes = lines.map((line) => line.slice(1 + shared));
  const signs = lines.map((line) => line.charAt(0)).join("");
  const rows = codes.map((code, index) => {
    const sign = signs.charAt(index);
    const other = codes[counterpart(signs, index)];
    const html = other === undefined ? escaped(code) : withChangeMarked(code, other);
    return `<div class="${STYLES[sign]}">${sign} ${html}</div>`;
  });
  return `<div class="hunk">${rows.join("")}</div>`;
}

/** Where one line replaces one other, the index of that other. Otherwise -1. */
function counterpart(signs: string, index: number): number {
  const isPair = (at: number) => ` ${signs} `.slice(at, at + 4) === " -+ ";
  if (isPair(index)) return index + 1;
  return index > 0 && isPair(index - 1) ? index - 1 : -1;
}

function withChangeMarked(code: string, other: string): string {
  const [own, theirs] = [Array.from(code), Array.from(other)];
  const most = Math.min(own.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < most && own[head] === theirs[head]) head++;
  while (tail < most - head && own.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const part = (start: number, end?: number) => escaped(own.slice(start, end).join(""));
  const end = own.length - tail;
  return `${part(0, head)}<mark>${part(head, end)}</mark>${part(end)}`;
}
