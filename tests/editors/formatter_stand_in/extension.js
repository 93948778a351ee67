const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");

exports.activate = () => {
  vscode.languages.registerDocumentFormattingEditProvider("python", {
    provideDocumentFormattingEdits(document) {
      const cwd = path.dirname(document.fileName);
      if (!fs.existsSync(`${cwd}/ruff.toml`)) return [];
      const options = { cwd, input: document.getText(), encoding: "utf8" };
      const text = execFileSync(`${os.homedir()}/bin/ruff`, ["format", "-"], options);
      return [vscode.TextEdit.replace(new vscode.Range(0, 0, document.lineCount, 0), text)];
    },
  });
};
