--- The public interface. See `:help reflexion`.
local M = {}

--- For a status line: what is running, that a fix waits for review, or "".
---@return string
function M.status()
  local waiting = require("reflexion.review").id() and "Reflexion: review the fix"
  return require("reflexion.status").text() or waiting or ""
end

return M
