--- Shows the server each file that is not Python for as long as it has unsaved edits, since a test
--- may read it. A saved one is left to the disk, which has its exact bytes.
local M = {}

local sent_versions = {}

local function text_of(buffer)
  local options = vim.bo[buffer]
  local ending = ({ unix = "\n", dos = "\r\n", mac = "\r" })[options.fileformat]
  local is_ended = options.endofline or (options.fixendofline and not options.binary)
  local lines = vim.api.nvim_buf_get_lines(buffer, 0, -1, false)
  return table.concat(lines, ending) .. (is_ended and ending or "")
end

---@param client vim.lsp.Client
function M.sync(client)
  local before = sent_versions
  sent_versions = {}
  for _, info in ipairs(vim.fn.getbufinfo({ bufmodified = 1, bufloaded = 1 })) do
    local buffer, version = info.bufnr, info.changedtick
    local uri = vim.uri_from_bufnr(buffer)
    if vim.lsp.buf_is_attached(buffer, client.id) then
      before[uri] = nil -- It may just have become Python, and must not be closed.
    elseif info.name ~= "" and vim.bo[buffer].buftype == "" and vim.bo[buffer].filetype ~= "python" then
      sent_versions[uri] = version
      if not before[uri] then
        client:notify("textDocument/didOpen", {
          textDocument = { uri = uri, languageId = vim.bo[buffer].filetype, version = version, text = text_of(buffer) },
        })
      elseif before[uri] ~= version then
        client:notify("textDocument/didChange", {
          textDocument = { uri = uri, version = version },
          contentChanges = { { text = text_of(buffer) } },
        })
      end
    end
  end
  for uri in pairs(before) do
    if not sent_versions[uri] then
      client:notify("textDocument/didClose", { textDocument = { uri = uri } })
    end
  end
end

--- Keeps a new server up to date between commands, for runs on save and runs under way.
---@param client vim.lsp.Client
function M.follow(client)
  sent_versions = {}
  vim.api.nvim_create_autocmd({ "TextChanged", "InsertLeave", "BufWritePre", "BufWritePost" }, {
    group = vim.api.nvim_create_augroup("reflexion.data_files", {}),
    callback = function()
      if not client:is_stopped() then
        M.sync(client)
      end
    end,
  })
end

return M
