-- Generators chained through coroutines, and a round-robin scheduler.
local scale = tonumber(arg[1]) or 1

---@param limit integer
---@return fun(): integer?
local function numbers(limit)
  return coroutine.wrap(function()
    for i = 1, limit do coroutine.yield(i) end
  end)
end

---@param source fun(): integer?
---@return fun(): integer?
local function running_totals(source)
  return coroutine.wrap(function()
    local total = 0
    for value in source do
      total = total + value
      coroutine.yield(total)
    end
  end)
end

---@param turns integer
---@return integer
local function task(turns)
  local state = turns
  for turn = 1, turns do
    state = (state * 17 + turn) % 10007
    coroutine.yield(state)
  end
  return state
end

---@param count integer
---@return integer
local function schedule(count)
  local tasks, total = {}, 0
  for i = 1, count do tasks[i] = coroutine.create(task) end
  for _ = 0, 40 do
    for i = 1, count do
      local _, state = coroutine.resume(tasks[i], 40)
      total = total + state
    end
  end
  return total
end

local sum = 0
for _ = 1, 800 * scale do
  for total in running_totals(numbers(1000)) do sum = (sum + total) % 1000000007 end
  sum = sum + schedule(50)
end
print(string.format("%d", sum))
