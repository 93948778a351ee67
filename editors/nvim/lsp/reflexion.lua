local server = require("reflexion.server")

--- A handler that loads its module when the first message comes.
local function handled_by(module, name)
  return function(_, params)
    return require("reflexion." .. module)[name](params)
  end
end

--- Code actions and lenses take the same way as `:Reflexion`.
local function executed(name)
  return function(command)
    server.execute(name, vim.tbl_get(command, "arguments", 1))
  end
end

---@type vim.lsp.Config
return {
  cmd = { server.find_command(), "serve" },
  filetypes = { "python" },
  root_markers = server.root_markers,
  capabilities = {
    experimental = {
      reflexion = { review = true, previews = true, dialogs = true, status = true, progress = false },
    },
  },
  -- One server sees every buffer, so none is patched behind its back.
  reuse_client = function(client, config)
    return client.name == config.name and not client:is_stopped()
  end,
  handlers = {
    ["reflexion/status"] = handled_by("status", "update"),
    ["reflexion/review"] = handled_by("review", "show"),
    ["reflexion/reviewClosed"] = handled_by("review", "close"),
    ["reflexion/applied"] = handled_by("edits", "save"),
    ["reflexion/pick"] = handled_by("dialogs", "pick"),
    ["reflexion/input"] = handled_by("dialogs", "input"),
    ["workspace/applyEdit"] = handled_by("edits", "apply"),
    ["window/showMessage"] = handled_by("messages", "from_server"),
  },
  commands = {
    ["reflexion.fix"] = executed("fix"),
    ["reflexion.updateTests"] = executed("updateTests"),
    ["reflexion.why"] = executed("why"),
    ["reflexion.addTests"] = executed("addTests"),
    ["reflexion.run"] = executed("run"),
    ["reflexion.retry"] = function(command)
      require("reflexion.commands").ask_for_hint(vim.tbl_get(command, "arguments", 1))
    end,
    ["reflexion.report"] = function(command)
      require("reflexion.commands").open_report(vim.tbl_get(command, "arguments", 1))
    end,
  },
  on_init = function(client)
    require("reflexion.notes").show_for(client)
    require("reflexion.data_files").follow(client)
    server.follow_projects(client)
  end,
  on_exit = vim.schedule_wrap(function()
    require("reflexion.status").reset()
    require("reflexion.review").close()
  end),
}
