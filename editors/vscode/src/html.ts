/** Text as HTML. It comes partly from tests and models, and must stay text. */

export function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function prose(text: string): string {
  return escaped(text)
    .replace(/`([^`\n]+)`/g, "<code>$1</code>")
    .replaceAll("_", "_<wbr>");
}
