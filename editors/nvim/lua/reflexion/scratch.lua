--- Read-only buffers for the review and the report.
local M = {}

--- Replaces any earlier buffer of the same name. `q` closes it.
---@return integer buffer
function M.create(name, filetype, text)
  M.delete(name)
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.api.nvim_buf_set_name(buffer, "reflexion://" .. name)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, vim.split((text:gsub("\r?\n$", "")), "\r?\n"))
  vim.bo[buffer].modifiable = false
  vim.bo[buffer].bufhidden = "wipe"
  vim.bo[buffer].filetype = filetype
  vim.keymap.set("n", "q", function()
    M.delete(name)
  end, { buffer = buffer, nowait = true, desc = "Close" })
  return buffer
end

---@return integer? buffer
function M.find(name)
  return vim.iter(vim.api.nvim_list_bufs()):find(function(buffer)
    return vim.api.nvim_buf_get_name(buffer) == "reflexion://" .. name
  end)
end

function M.delete(name)
  local buffer = M.find(name)
  if buffer then
    vim.api.nvim_buf_delete(buffer, { force = true })
  end
end

return M
