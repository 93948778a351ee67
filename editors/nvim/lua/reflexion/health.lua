--- `:checkhealth reflexion`
local server = require("reflexion.server")

local M = {}

local DOCTOR_MS = 60000

local function run_doctor(cmd)
  local command = vim.list_extend(vim.list_slice(cmd, 1, #cmd - 1), { "doctor" })
  local client = server.client()
  local folder = client and client.root_dir or vim.fn.getcwd()
  vim.health.start("reflexion doctor, in " .. vim.fn.fnamemodify(folder, ":~"))
  local done = vim.system(command, { cwd = folder, text = true }):wait(DOCTOR_MS)
  local output = vim.trim((done.stdout or "") .. (done.stderr or ""))
  if done.code == 0 then
    vim.health.ok("Ready to fix.\n" .. output)
  else
    vim.health.error("Not ready.\n" .. output)
  end
  vim.health.info("The doctor reads your config file and environment, but not Neovim's settings.")
end

function M.check()
  vim.health.start("Reflexion")
  if vim.fn.has("nvim-0.11") == 0 then
    return vim.health.error("Reflexion needs Neovim 0.11 or later.")
  end
  if not vim.g.loaded_reflexion then
    vim.health.error("The plugin is not loaded.", "Add `vim.cmd.runtime('plugin/reflexion.lua')`.")
  end
  local problem, remedy = server.problem()
  if problem then
    return vim.health.error(problem, remedy)
  end
  if server.client() then
    vim.health.ok("The server is running.")
  else
    vim.health.info("The server starts with a Python file. Its log: " .. vim.lsp.log.get_filename())
  end
  local cmd = vim.lsp.config.reflexion.cmd
  if type(cmd) == "table" and cmd[#cmd] == "serve" then
    vim.health.ok("Command: " .. table.concat(cmd, " "))
    run_doctor(cmd)
  end
end

return M
