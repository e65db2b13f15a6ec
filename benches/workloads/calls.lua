-- Recursion and tail calls of very short functions.
local scale = tonumber(arg[1]) or 1

---@param n integer
---@return integer
local function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

---@param a integer
---@param b integer
---@return integer
local function divisor(a, b)
  if b == 0 then return a end
  return divisor(b, a % b)
end

local sum = 0
for round = 1, 210 * scale do
  sum = sum + fibonacci(23)
  for i = 1, 3000 do
    sum = sum + divisor(i * 7919, round + 5040)
  end
end
print(string.format("%d", sum))
