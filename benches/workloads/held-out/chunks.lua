-- Loads 100,000 different chunks, runs each once and drops it.
local scale = tonumber(arg[1]) or 1

local template = [[
local n = ...
local function adjust(value) return value %% 97 + %d end
if n %% 2 == 0 then return adjust(n) end
return adjust(n + %d)
]]

local sum = 0
for i = 1, 100000 * scale do
  local chunk = assert(load(template:format(i, i % 89), "=rule " .. i))
  sum = (sum + chunk(sum)) % 1000000007
end
print(string.format("%d", sum))
