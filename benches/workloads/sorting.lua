-- table.sort calling back into Lua, and a merge sort written in Lua.
local scale = tonumber(arg[1]) or 1
local random = 1

---@param count integer
---@return integer[]
local function shuffled(count)
  local list = {}
  for i = 1, count do
    random = random * 16807 % 2147483647
    list[i] = random % 100000
  end
  return list
end

---@param a integer
---@param b integer
---@return boolean
local function descending(a, b) return a > b end

---@param list integer[]
---@param spare integer[]
---@param low integer
---@param high integer
local function merge_sort(list, spare, low, high)
  if low >= high then return end
  local middle = math.floor((low + high) / 2)
  merge_sort(list, spare, low, middle)
  merge_sort(list, spare, middle + 1, high)
  local left, right = low, middle + 1
  for i = low, high do
    if right > high or (left <= middle and list[left] <= list[right]) then
      spare[i], left = list[left], left + 1
    else
      spare[i], right = list[right], right + 1
    end
  end
  for i = low, high do list[i] = spare[i] end
end

local sum = 0
for _ = 1, 80 * scale do
  local first, second = shuffled(5000), shuffled(5000)
  table.sort(first, descending)
  merge_sort(second, {}, 1, #second)
  sum = sum + first[1000] + second[1000]
end
print(string.format("%d", sum))
