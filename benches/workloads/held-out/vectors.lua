-- Metamethods and variable arguments: operators on small objects, and a proxy table.
local scale = tonumber(arg[1]) or 1
local Vector = {}

---@param x integer
---@param y integer
---@return table
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end

Vector.__add = function(a, b) return vector((a.x + b.x) % 1009, (a.y + b.y) % 1013) end
Vector.__lt = function(a, b) return a.x * a.x + a.y * a.y < b.x * b.x + b.y * b.y end
Vector.__call = function(self, axis) return self[axis] end

---@param ... table
---@return table
local function longest(...)
  local best = ...
  for i = 2, select("#", ...) do
    local other = select(i, ...)
    if best < other then best = other end
  end
  return best
end

local steps = setmetatable({}, { __index = function(_, i) return vector(i % 17, i % 29) end })
local place, sum = vector(0, 0), 0
for i = 1, 600000 * scale do
  local step = steps[i]
  place = place + step
  sum = sum + longest(step, place, place + place)("x")
end
print(string.format("%d", sum))
