--- Applying a patch whole or not at all, and saving it. Neovim's own handler checks only the
--- first file's version, drops carriage returns, and empties a file that it is told to create.
local messages = require("reflexion.messages")

local M = {}

local diff = vim.text.diff or vim.diff

local function name_of(uri)
  return vim.fn.fnamemodify(vim.uri_to_fname(uri), ":~:.")
end

local function run_in(buffer, command)
  local failure
  vim.api.nvim_buf_call(buffer, function()
    failure = select(2, pcall(vim.api.nvim_command, command))
  end)
  return failure
end

local function lines_of(buffer)
  return vim.api.nvim_buf_get_lines(buffer, 0, -1, false)
end

local function same(buffer, text)
  local function plain(whole)
    return (whole:gsub("\r\n?", "\n"):gsub("\n+$", ""))
  end
  return plain(table.concat(lines_of(buffer), "\n")) == plain(text)
end

--- Loads the file, and says why it cannot take the patch.
---@return string?
local function obstacle(file)
  local is_new = type(file.text) ~= "string"
  if is_new and vim.uv.fs_stat(vim.uri_to_fname(file.uri)) then
    return "already exists"
  end
  local buffer = vim.uri_to_bufnr(file.uri)
  pcall(vim.fn.bufload, buffer) -- A swap file raises an error, but the text is loaded.
  local text = is_new and "" or file.text
  local encoding = type(file.encoding) == "string" and file.encoding:match("^[%w_-]+$") or "utf-8"
  if not (same(buffer, text) or vim.bo[buffer].modified or encoding:find("^utf%-8")) then
    -- Neovim ignores Python's coding line, and reads such a file as latin-1.
    run_in(buffer, "silent edit ++enc=" .. encoding)
  end
  if not same(buffer, text) then
    return "has changed"
  end
  return not vim.bo[buffer].modifiable and "is not modifiable" or nil
end

--- Changes only the lines that differ, so that marks and folds stay, as one undo step.
local function rewrite(buffer, text)
  local ending = ({ unix = "\n", dos = "\r?\n", mac = "[\r\n]" })[vim.bo[buffer].fileformat]
  local new = vim.split((text:gsub(ending .. "$", "")), ending)
  local old_text, new_text = table.concat(lines_of(buffer), "\n"), table.concat(new, "\n")
  local hunks = diff(old_text .. "\n", new_text .. "\n", { result_type = "indices" })
  local close_undo_step = "let &g:undolevels = &g:undolevels"
  run_in(buffer, close_undo_step)
  for hunk in vim.iter(hunks):rev() do
    local old_start, old_count, new_start, new_count = unpack(hunk)
    local first = old_count == 0 and old_start or old_start - 1
    local lines = vim.list_slice(new, new_start, new_start + new_count - 1)
    vim.api.nvim_buf_set_lines(buffer, first, first + old_count, true, lines)
  end
  run_in(buffer, close_undo_step)
  vim.bo[buffer].buflisted = true
end

--- Answers `workspace/applyEdit`.
function M.apply(params)
  require("reflexion.disk").catch_up()
  for _, file in ipairs(params.expected) do
    local reason = obstacle(file)
    if reason then
      return { applied = false, failureReason = ("%s %s."):format(name_of(file.uri), reason) }
    end
  end
  for _, file in ipairs(params.expected) do
    if type(file.after) == "string" then
      rewrite(vim.uri_to_bufnr(file.uri), file.after)
    else
      vim.api.nvim_buf_delete(vim.uri_to_bufnr(file.uri), { force = true })
      vim.uv.fs_unlink(vim.uri_to_fname(file.uri))
    end
  end
  return { applied = true }
end

--- Says what went wrong, if anything.
---@param as_they_are boolean? Whether to skip the hooks that format a file.
---@return boolean saved
local function write(uris, as_they_are)
  local failures = {}
  for _, uri in ipairs(uris) do
    local buffer = vim.uri_to_bufnr(uri)
    local fixes_ending, backup = vim.bo[buffer].fixendofline, vim.bo[buffer].backupcopy
    vim.bo[buffer].backupcopy = "yes" -- Write the file itself, so that its links and owner stay.
    vim.bo[buffer].fixendofline = false -- A missing final newline is not ours to add.
    local ignored = vim.o.eventignore
    if as_they_are then
      vim.opt.eventignore:append("BufWritePre")
    end
    local failure = run_in(buffer, "silent write ++p")
    vim.o.eventignore = ignored
    vim.bo[buffer].fixendofline, vim.bo[buffer].backupcopy = fixes_ending, backup
    if vim.bo[buffer].modified then
      local reason = failure and failure:match("E%d+: (.*)") or "the write was refused"
      table.insert(failures, ("%s could not be saved: %s"):format(name_of(uri), reason))
    end
  end
  if #failures > 0 then
    messages.show("The edit is made, but " .. table.concat(failures, "; "), "warning")
  end
  return #failures == 0
end

local left_unsaved = {}

function M.save(applied)
  left_unsaved = vim.list_extend(applied.unsaved, applied.needed or {})
  local steps = left_unsaved[1] and { "save" } or {}
  if applied.id ~= "" and not applied.undone then
    table.insert(steps, "undo")
  end
  if write(applied.save, applied.undone) then
    messages.show(applied.message .. messages.next_steps(steps), applied.level)
  end
end

--- Writes the buffers that the last patch was proved with, and that held the user's own changes.
function M.save_the_rest()
  if #left_unsaved == 0 then
    messages.show("The last fix left nothing to save.")
  elseif write(left_unsaved) then
    messages.show("Saved " .. table.concat(vim.tbl_map(name_of, left_unsaved), ", "))
    left_unsaved = {}
  end
end

return M
