--- Neovim notices a change on disk only now and then, and the server tests what buffers hold.
local M = {}

--- Reads again each unmodified buffer whose file another program has changed.
function M.catch_up()
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local options = vim.bo[buffer]
    if vim.api.nvim_buf_is_loaded(buffer) and options.filetype == "python" and not options.modified then
      local own = vim.api.nvim_get_option_value("autoread", { buf = buffer })
      options.autoread = true
      vim.cmd("silent! checktime " .. buffer)
      vim.api.nvim_buf_call(buffer, function()
        vim.cmd(own == nil and "set autoread<" or own and "setlocal autoread" or "setlocal noautoread")
      end)
    end
  end
end

--- Tells the server of each buffer that had a file and has lost it. A new buffer never had one.
---@param client vim.lsp.Client
function M.report_deleted(client)
  for buffer in pairs(client.attached_buffers) do
    if vim.b[buffer].reflexion_had_file and not vim.uv.fs_stat(vim.api.nvim_buf_get_name(buffer)) then
      client:notify("reflexion/deleted", { uri = vim.uri_from_bufnr(buffer), unsaved = vim.bo[buffer].modified })
    end
  end
end

return M
