-- The game of life on a wrapping grid: nested indexing and unpredictable branches.
local scale = tonumber(arg[1]) or 1
local size = 64

---@param seed integer
---@return integer[][]
local function grid(seed)
  local rows = {}
  for y = 1, size do
    rows[y] = {}
    for x = 1, size do
      seed = seed * 16807 % 2147483647
      rows[y][x] = seed % 3 == 0 and 1 or 0
    end
  end
  return rows
end

---@param from integer[][]
---@param to integer[][]
---@return integer
local function step(from, to)
  local alive = 0
  for y = 1, size do
    local above, row, below = from[(y - 2) % size + 1], from[y], from[y % size + 1]
    for x = 1, size do
      local west, east = (x - 2) % size + 1, x % size + 1
      local around = above[west] + above[x] + above[east] + row[west] + row[east]
        + below[west] + below[x] + below[east]
      if around == 3 or (around == 2 and row[x] == 1) then
        to[y][x], alive = 1, alive + 1
      else
        to[y][x] = 0
      end
    end
  end
  return alive
end

local sum = 0
for round = 1, 55 * scale do
  local a, b = grid(round), grid(0)
  for _ = 1, 15 do sum = sum + step(a, b) + step(b, a) end
end
print(string.format("%d", sum))
