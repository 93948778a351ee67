--- Finding the server, and sending it commands.
local messages = require("reflexion.messages")

local M = {}

local START_MS = 20000
local REMEMBERED_SECONDS = 24 * 3600 -- As long as the server keeps notes and reviews.

M.root_markers = { "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py", ".git" }

--- The clone that holds this plugin, if it is in one.
---@return string?
function M.clone()
  local this_file = debug.getinfo(1, "S").source:sub(2)
  local folder = vim.fn.fnamemodify(vim.uv.fs_realpath(this_file) or this_file, ":h:h:h:h:h")
  return vim.uv.fs_stat(folder .. "/server/reflexion_server") and folder or nil
end

---@return string
function M.find_command()
  local clone = M.clone()
  for _, path in ipairs({
    "reflexion",
    vim.fs.normalize("~/.local/bin/reflexion"),
    clone and clone .. "/.venv/bin/reflexion",
  }) do
    if vim.fn.executable(path) == 1 then
      return path
    end
  end
  return "reflexion"
end

--- What is wrong with the server's command, and the remedy.
---@return string? problem, string? remedy
function M.problem()
  local cmd = vim.lsp.config.reflexion.cmd
  if type(cmd) ~= "table" or vim.fn.executable(cmd[1]) == 1 then
    return nil
  elseif cmd[1] ~= "reflexion" then
    return ("Reflexion's server is not at %s."):format(cmd[1]),
      "Correct `cmd` in vim.lsp.config('reflexion', ...)."
  end
  local clone = M.clone()
  return "Reflexion's server is not installed.",
    "Run: uv tool install " .. (clone and vim.fn.shellescape(clone) or "/path/to/reflexion-lsp")
end

---@return boolean missing
function M.warn_if_missing()
  local problem, remedy = M.problem()
  if problem then
    messages.show(problem .. " " .. remedy, "warning")
  end
  return problem ~= nil
end

---@return vim.lsp.Client?
function M.client()
  return vim.lsp.get_clients({ name = "reflexion" })[1]
end

--- An empty file whose date says when a command last ran in the current folder.
local function sign_of_use()
  return vim.fs.joinpath(vim.fn.stdpath("state"), "reflexion", vim.fn.sha256(vim.fn.getcwd()))
end

local function launch()
  local config = vim.deepcopy(vim.lsp.config.reflexion)
  config.root_dir = vim.fs.root(0, M.root_markers) or vim.fn.getcwd()
  return vim.lsp.start(config, { attach = false, reuse_client = config.reuse_client })
end

--- Starts the server with no Python file open, where it may have notes and reviews to bring back.
function M.resume()
  local sign = vim.uv.fs_stat(sign_of_use())
  local is_recent = sign and os.time() - sign.mtime.sec < REMEMBERED_SECONDS
  -- Nobody wants a review beside a commit message.
  if is_recent and not vim.bo.filetype:find("^git") and not M.problem() then
    launch()
  end
end

--- Runs `reflexion.NAME`, and passes its result on unless that is null.
---@param name string
---@param argument table?
---@param on_result fun(result: any)?
function M.execute(name, argument, on_result)
  local client = M.client() or M.start()
  if not client then
    return
  end
  require("reflexion.disk").catch_up()
  require("reflexion.disk").report_deleted(client)
  require("reflexion.data_files").sync(client)
  local sign = sign_of_use()
  pcall(vim.fn.mkdir, vim.fs.dirname(sign), "p")
  pcall(vim.fn.writefile, {}, sign)
  local arguments = { next(argument or {}) and argument or vim.empty_dict() }
  local params = { command = "reflexion." .. name, arguments = arguments }
  -- With no buffer named, Neovim first sends the pending changes of every buffer.
  client:request("workspace/executeCommand", params, function(failure, result)
    if failure then
      messages.show(("Reflexion %s failed: %s"):format(name, failure.message), "error")
    elseif on_result and result and result ~= vim.NIL then
      on_result(result)
    end
  end)
end

--- For a command that comes before any Python file, during start-up, or after a crash.
---@return vim.lsp.Client?
function M.start()
  if vim.deep_equal(vim.lsp.config.reflexion.cmd, { "reflexion", "serve" }) then
    vim.lsp.config("reflexion", { cmd = { M.find_command(), "serve" } }) -- It may be new.
  end
  if M.warn_if_missing() then
    return nil
  end
  local id = launch()
  local function settled()
    return M.client() ~= nil or vim.lsp.get_client_by_id(id) == nil
  end
  if not (id and vim.wait(START_MS, settled) and M.client()) then
    messages.show("Reflexion's server did not start. See :checkhealth reflexion", "error")
    return nil
  end
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    if vim.bo[buffer].filetype == "python" and vim.bo[buffer].buftype == "" then
      vim.lsp.buf_attach_client(buffer, id)
    end
  end
  return M.client()
end

--- Tells the one server of each further project that is opened.
---@param client vim.lsp.Client
function M.follow_projects(client)
  vim.api.nvim_create_autocmd("LspAttach", {
    group = vim.api.nvim_create_augroup("reflexion.projects", {}),
    callback = function(event)
      local root = event.data.client_id == client.id and vim.fs.root(event.buf, M.root_markers)
      local folders = client.workspace_folders or {}
      local function is_root(folder)
        return folder.name == root
      end
      if root and not vim.iter(folders):any(is_root) then
        local folder = { uri = vim.uri_from_fname(root), name = root }
        client.workspace_folders = vim.list_extend(folders, { folder })
        client:notify("workspace/didChangeWorkspaceFolders", {
          event = { added = { folder }, removed = {} },
        })
      end
    end,
  })
end

return M
