local width_of = vim.fn.strdisplaywidth

--- Breaks text into lines of at most `width` cells: at spaces, else inside a word.
---@param text string
---@param width integer
---@return string[]
return function(text, width)
  local lines = {}
  for paragraph in vim.gsplit((text:gsub("\t", "    "):gsub("%z", "")), "\r?\n") do
    local line = ""
    for space, word in paragraph:gmatch("(%s*)(%S+)") do
      local fits_alone = width_of(word) <= width
      if line ~= "" and fits_alone and width_of(line .. space .. word) > width then
        table.insert(lines, line)
        line, space = "", ""
      end
      for character in (space .. word):gmatch(".[\128-\191]*") do
        if width_of(line .. character) > width then
          table.insert(lines, line)
          line = ""
        end
        line = line .. character
      end
    end
    table.insert(lines, line)
  end
  return lines
end
