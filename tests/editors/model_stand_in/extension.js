const fs = require("node:fs");
const os = require("node:os");
const vscode = require("vscode");

const file = (name) => `${os.homedir()}/${name}.txt`;

/** Its first calls meet these, which pass. */
const throttles = [
  vscode.LanguageModelError.Blocked("Too many requests."),
  Object.assign(new Error("Slow down."), { name: "ChatRateLimited" }),
];

exports.activate = () => {
  vscode.lm.registerLanguageModelChatProvider("scripted", {
    provideLanguageModelChatInformation: () => [
      {
        id: "one",
        name: "Scripted One",
        family: "scripted",
        version: "1",
        maxInputTokens: 16000,
        maxOutputTokens: 4000,
        capabilities: {},
      },
    ],
    async provideLanguageModelChatResponse(_model, _messages, _options, progress, token) {
      const reply = fs.readFileSync(file("reply"), "utf8");
      // These errors have the shapes of Copilot's.
      if (reply === "quota") {
        throw Object.assign(new vscode.LanguageModelError("Spent."), { name: "ChatQuotaExceeded" });
      }
      if (throttles.length) throw throttles.pop();
      if (reply === "silence") {
        fs.writeFileSync(file("seen"), "asked");
        return new Promise((resolve) => token.onCancellationRequested(resolve));
      }
      for (const line of reply.split(/^/m)) progress.report(new vscode.LanguageModelTextPart(line));
    },
    provideTokenCount: async () => 1,
  });
};
