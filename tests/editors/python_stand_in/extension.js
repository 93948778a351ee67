const vscode = require("vscode");

exports.activate = () => {
  const changed = new vscode.EventEmitter();
  let path = "python";
  vscode.commands.registerCommand("standIn.select", async () => {
    path = (await vscode.window.showInputBox({ title: "Interpreter" })) || "python";
    changed.fire({ path });
  });
  vscode.commands.registerCommand("standIn.discover", () => {
    const { document } = vscode.window.activeTextEditor;
    const controller = vscode.tests.createTestController("python-tests", "Python Tests");
    controller.createRunProfile("pytest", vscode.TestRunProfileKind.Run, () => {});
    for (const [, name] of document.getText().matchAll(/^def (test\w+)/gm)) {
      const id = `${document.uri.fsPath}::${name}`;
      controller.items.add(controller.createTestItem(id, name, document.uri));
    }
    return vscode.commands.executeCommand("workbench.view.testing.focus");
  });
  return {
    environments: {
      onDidChangeActiveEnvironmentPath: changed.event,
      getActiveEnvironmentPath: () => ({ path }),
      resolveEnvironment: async (selected) =>
        selected.path === "python"
          ? undefined
          : { executable: { uri: vscode.Uri.file(selected.path) } },
    },
  };
};
