--- A small window in a corner of the screen, which never takes the focus or a key.
local wrap = require("reflexion.wrap")

local MAX_WIDTH = 72

---@class reflexion.Corner
---@field private edge "top"|"bottom"
---@field private buffer integer?
local Corner = {}
Corner.__index = Corner

function Corner.new(edge)
  return setmetatable({ edge = edge }, Corner)
end

function Corner:show(title, text, highlight)
  self:hide()
  local lines = wrap(text, math.max(math.min(MAX_WIDTH, vim.o.columns - 4), 10))
  local width = math.max(unpack(vim.tbl_map(vim.fn.strdisplaywidth, { title, unpack(lines) })))
  self.buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_lines(self.buffer, 0, -1, false, vim.tbl_map(function(line)
    return " " .. line
  end, lines))
  local at_top = self.edge == "top"
  -- This fails only where no window may open, as in the command-line window.
  local opened, window = pcall(vim.api.nvim_open_win, self.buffer, false, {
    relative = "editor",
    anchor = at_top and "NE" or "SE",
    row = at_top and 0 or vim.o.lines - vim.o.cmdheight - 1,
    col = vim.o.columns,
    width = width + 2,
    height = #lines,
    style = "minimal",
    border = "rounded",
    title = { { " " .. title .. " ", highlight } },
    focusable = false,
    noautocmd = true,
  })
  if opened then
    vim.wo[window].winhighlight = "NormalFloat:Normal,FloatBorder:" .. highlight
  end
end

function Corner:hide()
  if self.buffer and vim.api.nvim_buf_is_valid(self.buffer) then
    pcall(vim.api.nvim_buf_delete, self.buffer, { force = true })
  end
  self.buffer = nil
end

return Corner
