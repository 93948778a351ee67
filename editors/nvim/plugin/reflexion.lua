if vim.g.loaded_reflexion then
  return
end
vim.g.loaded_reflexion = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("Reflexion needs Neovim 0.11 or later.", vim.log.levels.WARN)
  return
end

vim.api.nvim_create_user_command("Reflexion", function(call)
  local selected = call.range > 0 and vim.fn.getline(call.line1, call.line2) or nil
  require("reflexion.commands").dispatch(call.args, selected)
end, {
  nargs = "*",
  range = true,
  desc = "Fix a failing test, and review the patch",
  complete = function(lead, line)
    return require("reflexion.commands").complete(lead, line)
  end,
})

for _, name in ipairs({
  "fix", "run", "apply", "discard", "retry", "cancel", "review", "notes", "dismiss", "report", "clear",
  "undo", "save", "model", "allow", "wrong", "next", "update", "traceback", "verify",
  "why", "tests", "port", "marks",
}) do
  vim.keymap.set("n", ("<Plug>(reflexion-%s)"):format(name), function()
    require("reflexion.commands").from_key(name)
  end, { desc = "Reflexion " .. name })
end

vim.keymap.set("x", "<Plug>(reflexion-traceback)", ":Reflexion traceback<CR>", { silent = true })

local group = vim.api.nvim_create_augroup("reflexion", {})

vim.api.nvim_create_autocmd({ "BufReadPost", "BufWritePost", "BufFilePost" }, {
  group = group,
  callback = function(event)
    vim.b[event.buf].reflexion_had_file = vim.uv.fs_stat(vim.api.nvim_buf_get_name(event.buf)) ~= nil
  end,
})

vim.api.nvim_create_autocmd("UIEnter", {
  group = group,
  once = true,
  callback = vim.schedule_wrap(function()
    require("reflexion.server").resume()
  end),
})

-- Neovim passes over a missing server in silence.
vim.api.nvim_create_autocmd("FileType", {
  group = group,
  pattern = "python",
  once = true,
  callback = vim.schedule_wrap(function()
    require("reflexion.server").warn_if_missing()
  end),
})

vim.lsp.enable("reflexion")
