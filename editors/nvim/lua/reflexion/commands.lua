--- The subcommands of `:Reflexion`.
local messages = require("reflexion.messages")
local review = require("reflexion.review")
local server = require("reflexion.server")

local M = {}

--- The cursor's place, or the current folder from a window that shows no file.
local function here()
  if vim.bo.buftype ~= "" or vim.api.nvim_buf_get_name(0) == "" then
    return { uri = vim.uri_from_fname(vim.fn.getcwd()) }
  end
  return { uri = vim.uri_from_bufnr(0), line = vim.fn.line(".") - 1 }
end

--- `text` is empty, or one file, folder or node id as pytest takes it.
local function target(text)
  if text == "" then
    return here()
  end
  local path, name = text:match("^(.-)::(.+)$")
  path = path or text
  path = path == "%" and vim.api.nvim_buf_get_name(0) or path:gsub("\\ ", " ")
  return { uri = vim.uri_from_fname(vim.fn.fnamemodify(path, ":p")), name = name }
end

local function list_notes(notes)
  if #notes == 0 then
    return messages.show("Reflexion has no notes.")
  end
  local items = vim.tbl_map(function(note)
    local text = note.text:gsub("%s+", " ")
    return { filename = vim.uri_to_fname(note.uri), lnum = note.line + 1, text = text }
  end, notes)
  vim.fn.setqflist({}, " ", { title = "Reflexion notes", items = items })
  vim.cmd("botright copen")
  vim.cmd("setlocal wrap linebreak")
end

---@type table<string, fun(text: string, selected: string[]?)>
local subcommands = {
  fix = function(text)
    server.execute("fix", target(text))
  end,
  update = function(text)
    server.execute("updateTests", target(text))
  end,
  port = function(text)
    server.execute("portTests", target(text))
  end,
  why = function(text)
    server.execute("why", target(text))
  end,
  tests = function(base)
    server.execute("addTests", vim.tbl_extend("force", here(), { base = base ~= "" and base or nil }))
  end,
  traceback = function(register, selected)
    local copied = register ~= "" and register or vim.fn.has("clipboard") == 1 and "+" or '"'
    local traceback = selected and table.concat(selected, "\n") or vim.fn.getreg(copied)
    -- A log may be open from anywhere.
    local uri = vim.bo.filetype == "python" and here().uri or vim.uri_from_fname(vim.fn.getcwd())
    server.execute("fix", { uri = uri, traceback = traceback })
  end,
  verify = function(base)
    server.execute("verify", { uri = here().uri, base = base ~= "" and base or nil })
  end,
  run = function(text)
    server.execute("run", target(text))
  end,
  apply = function()
    server.execute("apply", { id = review.id() })
  end,
  discard = function()
    server.execute("discard", { id = review.id() })
  end,
  retry = function(text)
    server.execute("retry", { id = review.id(), hint = text })
  end,
  wrong = function(text)
    local row = text == "" and review.row_at_cursor() or tonumber(text:match("^[1-9]%d*$"))
    if not row then
      return messages.show("Give the number of a changed call, as in :Reflexion wrong 1", "warning")
    end
    server.execute("wrong", { id = review.id(), wrong = row })
  end,
  marks = function()
    server.execute("marks", here())
  end,
  next = function()
    server.execute("review", { id = review.next_id() })
  end,
  undo = function()
    server.execute("undo")
  end,
  save = function()
    require("reflexion.edits").save_the_rest()
  end,
  model = function()
    server.execute("chooseModel")
  end,
  allow = function()
    server.execute("allow")
  end,
  cancel = function()
    server.execute("cancel")
  end,
  review = function()
    server.execute("review", nil, review.enter)
  end,
  notes = function()
    server.execute("notes", nil, list_notes)
  end,
  dismiss = function()
    server.execute("dismiss", here())
  end,
  report = function()
    M.open_report()
  end,
  clear = function()
    server.execute("clear")
  end,
}

local function names()
  return vim.fn.sort(vim.tbl_keys(subcommands))
end

---@param line string What follows `:Reflexion`.
---@param selected string[]? The lines of its range, if it had one.
function M.dispatch(line, selected)
  local name, text = vim.trim(line):match("^(%S*)%s*(.*)$")
  local subcommand = subcommands[name == "" and "fix" or name]
  if not subcommand then
    local choices = table.concat(names(), ", ")
    return messages.show(("Reflexion has no `%s`. Use: %s."):format(name, choices), "warning")
  end
  subcommand(text, selected)
end

--- A key cannot carry a hint, so `retry` asks for one.
function M.from_key(name)
  if name == "retry" then
    return M.ask_for_hint({ id = review.id() })
  end
  subcommands[name]("")
end

function M.complete(lead, line)
  local name = line:match("Ref%a*%s+(%S+)%s")
  if name then
    local takes_a_test = vim.list_contains({ "fix", "port", "run", "update", "why" }, name)
    return takes_a_test and vim.fn.getcompletion(lead, "file") or {}
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, names())
end

function M.ask_for_hint(argument)
  vim.ui.input({ prompt = "Hint for the next attempt (may be empty): " }, function(hint)
    if hint then
      server.execute("retry", vim.tbl_extend("force", argument or {}, { hint = hint }))
    end
  end)
end

--- The text goes in a scratch buffer, so that nothing in it is read as a modeline.
function M.open_report(argument)
  server.execute("report", argument, function(report)
    local buffer = require("reflexion.scratch").create("report", "markdown", report.markdown)
    vim.cmd("tab sbuffer " .. buffer)
    vim.cmd("setlocal wrap linebreak")
  end)
end

return M
