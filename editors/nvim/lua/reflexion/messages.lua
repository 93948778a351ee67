--- Messages that never stop the user with a "Press ENTER" prompt.
local Corner = require("reflexion.corner")

local M = {}

local STYLES = {
  info = { vim.log.levels.INFO, "DiagnosticInfo" },
  warning = { vim.log.levels.WARN, "DiagnosticWarn" },
  error = { vim.log.levels.WARN, "DiagnosticError" }, -- ERROR would abort the caller's command.
}
local SUBCOMMANDS = { retry = "retry [hint]", chooseModel = "model", addTests = "tests", portTests = "port" }
local READING_MS_PER_CHARACTER = 40

local corner = Corner.new("bottom")

--- A message too long for the command line shows in a corner, until it has had time to be read
--- and the cursor then moves.
---@param text string
---@param level "info"|"warning"|"error"|"quiet"|nil
function M.show(text, level)
  local style = STYLES[level or "info"]
  if not style then
    return
  end
  M.hide()
  local fits = not text:find("\n") and vim.fn.strdisplaywidth(text) < vim.v.echospace
  -- In Insert mode the command line is overwritten at once by "-- INSERT --".
  if #vim.api.nvim_list_uis() == 0 or (fits and vim.fn.mode() == "n") then
    return vim.notify(text, style[1], { title = "Reflexion" })
  end
  corner:show("Reflexion", text, style[2])
  local read_by = vim.uv.now() + math.max(#text * READING_MS_PER_CHARACTER, 3000)
  vim.api.nvim_create_autocmd({ "CursorMoved", "CursorMovedI" }, {
    group = vim.api.nvim_create_augroup("reflexion.messages", {}),
    callback = function()
      if vim.uv.now() > read_by then
        vim.schedule(M.hide)
        return true
      end
    end,
  })
end

--- The commands for the server's actions, as a paragraph to add to a message.
---@param actions string[]
function M.next_steps(actions)
  local commands = vim.tbl_map(function(action)
    return ":Reflexion " .. (SUBCOMMANDS[action] or action)
  end, actions)
  return #commands > 0 and "\n\n" .. table.concat(commands, "   ") or ""
end

function M.hide()
  vim.api.nvim_create_augroup("reflexion.messages", {})
  corner:hide()
end

---@param params lsp.ShowMessageParams
function M.from_server(params)
  M.show(params.message, ({ "error", "warning" })[params.type] or "info")
end

return M
