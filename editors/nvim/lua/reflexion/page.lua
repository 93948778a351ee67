--- A review as lines of text.
local messages = require("reflexion.messages")

---@class reflexion.Line
---@field text string
---@field highlight string? None for a line of a diff, which the syntax colours.
---@field row integer? The number of the changed call that it shows.

---@return reflexion.Line[]
return function(review)
  local lines = {}
  local function add(text, highlight, row)
    if type(text) == "string" and text ~= "" then
      table.insert(lines, { text = (text:gsub("%s*[\r\n]%s*", " ")), highlight = highlight, row = row })
    end
  end
  local function add_doubts(doubts)
    for _, doubt in ipairs(doubts) do
      add("Doubt: " .. doubt.text, "DiagnosticWarn")
    end
  end
  local function add_changes(rows)
    for index, row in ipairs(rows) do
      add(index == 1 and "What changes (:Reflexion wrong N rules a result out):", "Title")
      local mark = row.tested and "  (tested)" or ""
      add(("  %d. %s: %s -> %s%s"):format(row.number, row.call, row.before, row.after, mark), "Normal", row.number)
    end
  end
  local function add_diff(diff)
    for line in vim.gsplit((diff:gsub("\r?\n$", "")), "\r?\n") do
      table.insert(lines, { text = line })
    end
  end

  add(("%s, in %s"):format(review.title, review.folder), "Title")
  add(review.note, review.state == "proved" and "DiagnosticInfo" or "DiagnosticWarn")
  add_doubts(review.doubts)
  for _, remark in ipairs(review.remarks) do
    add("Warning: " .. remark, "DiagnosticWarn")
  end
  -- The patch comes early, since a small window shows only the top.
  if review.diff ~= "" then
    add_diff(review.diff)
    table.insert(lines, { text = "" })
  end
  for _, expectation in ipairs(review.expectations) do
    add("Expects: " .. expectation, "Normal")
  end
  add_changes(review.behaviour)
  add(review.behaviour_note, "Comment")
  add(table.concat(review.summary, " "), "Comment")
  add(vim.trim(messages.next_steps(review.actions)), "DiagnosticInfo")
  for _, other in ipairs(review.others) do
    add(("Also waiting (:Reflexion next): %s, in %s"):format(other.title, other.folder), "DiagnosticInfo")
  end
  for _, lead in ipairs(review.leads) do
    table.insert(lines, { text = "" })
    add(lead.title .. " (unproved)", "Title")
    add_doubts(lead.doubts)
    add_diff(lead.diff)
    add_changes(lead.behaviour)
  end
  return lines
end
