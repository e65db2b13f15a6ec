-- Floating-point arithmetic in tight loops.
local scale = tonumber(arg[1]) or 1

---@param size integer
---@return integer
local function julia(size)
  local steps = 0
  for row = 1, size do
    for column = 1, size do
      local x, y = 3.0 * column / size - 1.5, 2.0 * row / size - 1.0
      local step = 0
      while step < 60 and x * x + y * y < 4.0 do
        x, y = x * x - y * y - 0.8, 2.0 * x * y + 0.156
        step = step + 1
      end
      steps = steps + step
    end
  end
  return steps
end

---@param steps integer
---@return number
local function orbit(steps)
  local x, y, vx, vy = 1.0, 0.0, 0.0, 1.1
  for _ = 1, steps do
    local square = x * x + y * y
    local pull = 0.001 / (square * math.sqrt(square))
    vx, vy = vx - x * pull, vy - y * pull
    x, y = x + vx * 0.001, y + vy * 0.001
  end
  return x * vy - y * vx
end

local sum = 0.0
for _ = 1, 60 * scale do
  sum = sum + julia(100) + orbit(50000)
end
print(string.format("%.4f", sum))
