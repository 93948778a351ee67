--- The review split. It opens without taking the focus, so no typed key can accept a patch.
local scratch = require("reflexion.scratch")

local M = {}

local KEYS = { a = "apply", d = "discard", r = "retry" }
local BAR_OUTSIDE = " :Reflexion apply   :Reflexion discard   :Reflexion retry [hint]"
local BAR_INSIDE = " a apply   d discard   r retry with a hint   q hide"

local namespace = vim.api.nvim_create_namespace("reflexion.review")
local shown_id ---@type string?

--- The review that waits, even if its window is hidden.
---@return string?
function M.id()
  return shown_id
end

--- The paragraphs above the diff, each with its highlight group.
local function heading(review)
  local parts = { { review.title, "Title" } }
  if type(review.note) == "string" and review.note ~= "" then
    table.insert(parts, { review.note, "DiagnosticInfo" })
  end
  for _, warning in ipairs(review.warnings) do
    table.insert(parts, { "Warning: " .. warning, "DiagnosticWarn" })
  end
  table.insert(parts, { table.concat(review.summary, " "), "Comment" })
  return parts
end

local function create_buffer(review)
  local parts = heading(review)
  local lines = vim.tbl_map(function(part)
    return (part[1]:gsub("%s*[\r\n]%s*", " "))
  end, parts)
  local buffer = scratch.create("review", "diff", table.concat(lines, "\n") .. "\n\n" .. review.diff)
  for row, part in ipairs(parts) do
    vim.api.nvim_buf_set_extmark(buffer, namespace, row - 1, 0, { end_row = row, hl_group = part[2] })
  end
  for key, name in pairs(KEYS) do
    vim.keymap.set("n", key, ("<Plug>(reflexion-%s)"):format(name), { buffer = buffer, nowait = true })
  end
  return buffer
end

local function open_window(buffer)
  local window = vim.api.nvim_open_win(buffer, false, { split = "below", win = -1, style = "minimal" })
  local options = vim.wo[window][0]
  options.wrap, options.linebreak, options.winfixheight = true, true, true
  options.foldenable, options.winbar = false, BAR_OUTSIDE
  local wanted = vim.api.nvim_win_text_height(window, {}).all + 1
  vim.api.nvim_win_set_height(window, math.min(wanted, math.floor(vim.o.lines * 2 / 3)))
  vim.api.nvim_create_autocmd({ "WinEnter", "WinLeave" }, {
    buffer = buffer,
    callback = function(event)
      vim.wo[0][0].winbar = event.event == "WinEnter" and BAR_INSIDE or BAR_OUTSIDE
    end,
  })
end

function M.show(review)
  shown_id = review.id
  if vim.fn.getcmdwintype() == "" then
    return open_window(create_buffer(review))
  end
  -- No window may open while the command-line window is open.
  vim.api.nvim_create_autocmd("CmdwinLeave", {
    once = true,
    callback = vim.schedule_wrap(function()
      if shown_id == review.id then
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
  if not which or which.id == shown_id then
    shown_id = nil
    scratch.delete("review")
  end
end

return M
