--- Our diagnostics as virtual lines, wrapped to the window. Neovim's own cut long lines off.
--- Other sources' diagnostics keep the user's settings.
local wrap = require("reflexion.wrap")

local M = {}

local HANDLER = "reflexion/lines"
local MAX_LINES = 8
local HIGHLIGHTS = { "DiagnosticError", "DiagnosticWarn", "DiagnosticInfo", "DiagnosticHint" }

local marks = vim.api.nvim_create_namespace("reflexion.notes")

--- The room for text in the narrowest window that shows the buffer.
local function text_width(buffer)
  local width = vim.o.columns
  for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
    local info = vim.fn.getwininfo(window)[1]
    width = math.min(width, info.width - info.textoff)
  end
  return width - 2 -- The sign column may open only after this.
end

local function virtual_lines(diagnostic, code, width)
  local indent = math.min(vim.fn.strdisplaywidth(code:match("^%s*")), math.floor(width / 4))
  local lines = wrap(diagnostic.message, math.max(math.min(width - indent - 2, 100), 10))
  if #lines > MAX_LINES then
    lines = vim.list_slice(lines, 1, MAX_LINES - 1)
    table.insert(lines, "… more: <C-w>d")
  end
  return vim.tbl_map(function(line)
    return { { (" "):rep(indent) .. "│ " .. line, HIGHLIGHTS[diagnostic.severity] } }
  end, lines)
end

local function hide(_, buffer)
  if vim.api.nvim_buf_is_valid(buffer) then
    vim.api.nvim_buf_clear_namespace(buffer, marks, 0, -1)
  end
end

local function show(_, buffer, diagnostics)
  local by_row, width = {}, text_width(buffer)
  for _, diagnostic in ipairs(diagnostics) do
    local row = diagnostic.lnum
    local code = vim.api.nvim_buf_get_lines(buffer, row, row + 1, false)[1]
    if code then
      by_row[row] = vim.list_extend(by_row[row] or {}, virtual_lines(diagnostic, code, width))
    end
  end
  for row, lines in pairs(by_row) do
    vim.api.nvim_buf_set_extmark(buffer, marks, row, 0, { virt_lines = lines })
  end
end

---@param client vim.lsp.Client
function M.show_for(client)
  if vim.g.reflexion_virtual_lines == false then
    return
  end
  local namespace = vim.lsp.diagnostic.get_namespace(client.id)
  vim.diagnostic.handlers[HANDLER] = { show = show, hide = hide }
  vim.diagnostic.config({
    [HANDLER] = true,
    virtual_text = false,
    virtual_lines = false,
    update_in_insert = true, -- Else the lines vanish, and the text jumps, at the first key.
  }, namespace)
  vim.api.nvim_create_autocmd({ "BufWinEnter", "WinResized" }, {
    group = vim.api.nvim_create_augroup("reflexion.notes", {}),
    callback = function()
      for _, window in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
        vim.diagnostic.show(namespace, vim.api.nvim_win_get_buf(window))
      end
    end,
  })
end

return M
