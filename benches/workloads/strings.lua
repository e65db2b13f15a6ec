-- Concatenation, formatting and patterns: most of the time is in native functions.
local scale = tonumber(arg[1]) or 1
local words = { "slot", "flag", "tick", "ring", "frame", "opcode", "sample", "walk", "heap" }

---@param seed integer
---@return string
local function compose(seed)
  local lines = {}
  for i = 1, 400 do
    local word = words[(i * 7 + seed) % #words + 1]
    lines[i] = string.format("%s_%d = %q", word, i, word:upper() .. (i + seed))
  end
  return table.concat(lines, "\n")
end

---@param text string
---@return integer
local function scan(text)
  local length = 0
  for key, value in text:gmatch('([%w_]+) = "(%w+)"') do
    length = length + #key + #value:reverse()
  end
  return length + select(2, text:gsub("%d+", "<%0>"))
end

---@param text string
---@return integer
local function digest(text)
  local hash = 0
  for i = 1, #text do hash = (hash * 31 + text:byte(i)) % 1000003 end
  return hash
end

local sum = 0
for round = 1, 480 * scale do
  local text = compose(round)
  sum = sum + scan(text) + digest(text)
end
print(string.format("%d", sum))
