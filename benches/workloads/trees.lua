-- Allocation-heavy: trees of small tables that die together, beside one that stays.
local scale = tonumber(arg[1]) or 1

---@param depth integer
---@return table
local function grow(depth)
  if depth == 0 then return {} end
  return { grow(depth - 1), grow(depth - 1) }
end

---@param tree table
---@return integer
local function size(tree)
  if not tree[1] then return 1 end
  return 1 + size(tree[1]) + size(tree[2])
end

local kept = grow(14)
local sum = 0
for round = 1, 1600 * scale do
  sum = sum + size(grow(6 + round % 7))
end
print(string.format("%d", sum + size(kept)))
