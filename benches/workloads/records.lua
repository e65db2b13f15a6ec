-- Allocation-heavy: strings, closures and growing tables, evicted from a cache at random ages.
local scale = tonumber(arg[1]) or 1
local Record = { __name = "Record" }

---@param id integer
---@return table
local function record(id)
  local tags = {}
  for i = 1, id % 6 do tags[i] = id + i end
  local name = "record-" .. id
  return setmetatable({ name = name, tags = tags, length = function() return #name + #tags end }, Record)
end

local cache, random, sum = {}, 1, 0
for id = 1, 300000 * scale do
  random = random * 16807 % 2147483647
  local place = random % 5000 + 1
  local evicted = cache[place]
  if evicted then sum = sum + evicted.length() end
  cache[place] = record(id)
end
print(string.format("%d", sum))
