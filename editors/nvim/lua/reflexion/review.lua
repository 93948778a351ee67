--- The review split. It opens without taking the focus, so no typed key can accept a patch.
local page = require("reflexion.page")
local scratch = require("reflexion.scratch")

local M = {}

local KEYS = { a = "apply", d = "discard", r = "retry", x = "wrong", ["<Tab>"] = "next" }
--- For each state of a review: the window bar seen from outside, and from inside.
local BARS = {
  proved = {
    " :Reflexion apply   :Reflexion discard   :Reflexion retry [hint]",
    " a apply   d discard   r retry with a hint   x this call is wrong   q hide",
  },
  checking = { " Still being checked   :Reflexion discard", " Still being checked   d discard   q hide" },
  leads = {
    " Unproved leads   :Reflexion discard   :Reflexion retry [hint]",
    " Unproved leads   d discard   r retry with a hint   x this call is wrong   q hide",
  },
}

local namespace = vim.api.nvim_create_namespace("reflexion.review")
local shown ---@type table?
local lines = {} ---@type reflexion.Line[]

--- The review that waits, even if its window is hidden.
---@return string?
function M.id()
  return shown and shown.id
end

--- The review that has waited longest, so that repeating this goes round them all.
---@return string?
function M.next_id()
  return shown and (shown.others[#shown.others] or shown).id
end

---@return string?
function M.status()
  return shown and "Reflexion: review the " .. (shown.state == "leads" and "leads" or "fix")
end

---@return integer?
function M.row_at_cursor()
  return vim.api.nvim_get_current_buf() == scratch.find("review") and lines[vim.fn.line(".")].row or nil
end

local function draw_bar(window, inside)
  if shown then
    vim.wo[window][0].winbar = BARS[shown.state][inside and 2 or 1]
  end
end

local function open_window()
  local buffer = scratch.create("review", "diff", "")
  for key, name in pairs(KEYS) do
    vim.keymap.set("n", key, ("<Plug>(reflexion-%s)"):format(name), { buffer = buffer, nowait = true })
  end
  local window = vim.api.nvim_open_win(buffer, false, { split = "below", win = -1, style = "minimal" })
  local options = vim.wo[window][0]
  options.wrap, options.linebreak, options.winfixheight, options.foldenable = true, true, true, false
  vim.api.nvim_create_autocmd({ "WinEnter", "WinLeave" }, {
    buffer = buffer,
    callback = function(event)
      draw_bar(0, event.event == "WinEnter")
    end,
  })
  return window
end

--- In the window that is open, if any, so that a user who is reading it stays there.
local function draw()
  local window = vim.fn.bufwinid(scratch.find("review") or -1)
  window = window == -1 and open_window() or window
  local buffer = vim.api.nvim_win_get_buf(window)
  lines = page(shown)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.tbl_map(function(line)
    return line.text
  end, lines))
  vim.bo[buffer].modifiable = false
  vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
  for row, line in ipairs(lines) do
    vim.api.nvim_buf_set_extmark(buffer, namespace, row - 1, 0, { end_row = row, hl_group = line.highlight })
  end
  draw_bar(window, window == vim.api.nvim_get_current_win())
  local wanted = vim.api.nvim_win_text_height(window, {}).all + 1
  vim.api.nvim_win_set_height(window, math.min(wanted, math.floor(vim.o.lines * 2 / 3)))
end

function M.show(review)
  shown = review
  local in_command_window = vim.fn.getcmdwintype() ~= ""
  if not (in_command_window or vim.fn.mode() == "c") then
    return draw()
  end
  -- No window may open beside the command-line window, and none is drawn during a search.
  vim.api.nvim_create_autocmd(in_command_window and "CmdwinLeave" or "CmdlineLeave", {
    once = true,
    callback = vim.schedule_wrap(function()
      if shown == review then
        M.show(review)
      end
    end),
  })
end

function M.enter()
  local buffer = scratch.find("review")
  if buffer then
    vim.fn.win_gotoid(vim.fn.win_findbuf(buffer)[1])
  end
end

--- Closes the review with this id, or whichever is shown.
---@param which { id: string }?
function M.close(which)
  if not which or which.id == M.id() then
    shown = nil
    scratch.delete("review")
  end
end

return M
