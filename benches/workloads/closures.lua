-- Making closures, and calling them through upvalues.
local scale = tonumber(arg[1]) or 1

---@param limit integer
---@return fun(): integer?
local function range(limit)
  local i = 0
  return function()
    i = i + 1
    if i <= limit then return i end
  end
end

---@param source fun(): integer?
---@param transform fun(value: integer): integer
---@return fun(): integer?
local function map(source, transform)
  return function()
    local value = source()
    return value and transform(value)
  end
end

---@param source fun(): integer?
---@param keep fun(value: integer): boolean
---@return fun(): integer?
local function filter(source, keep)
  return function()
    for value in source do
      if keep(value) then return value end
    end
  end
end

local sum = 0
for round = 1, 160000 * scale do
  local shifted = map(range(20), function(value) return value + round end)
  for value in filter(shifted, function(value) return value % 3 ~= 0 end) do
    sum = (sum + value) % 1000000007
  end
end
print(string.format("%d", sum))
