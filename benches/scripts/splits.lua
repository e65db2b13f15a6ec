-- Spends three quarters of its time in one way and a quarter in another, and prints the first
-- share as the clock saw it. Usage: splits.lua CASE SECONDS HZ
-- The benchmark's host gives `now()`, `spin(seconds)` and `sleep(seconds)`.
local opscope = require "opscope"
local case, seconds, period = arg[1], tonumber(arg[2]), 1 / tonumber(arg[3])
local now, spin, sleep = now, spin, sleep

---@param steps integer
---@return integer
local function work(steps)
  local state = 1
  for i = 1, steps do state = (state * 31 + i) % 65537 end
  return state
end

-- The seconds of one step, from the least disturbed of a few tries.
local step = math.huge
for _ = 1, 5 do
  local before = now()
  work(20000)
  step = math.min(step, (now() - before) / 20000)
end

--- Each case gives its two ways to spend a number of steps.
---@type table<string, fun(): fun(steps: integer), fun(steps: integer)>
local cases = {}

function cases.functions()
  local function first(steps)
    local state = 1
    for i = 1, steps do state = (state * 31 + i) % 65537 end
  end
  local function second(steps)
    local state = 1
    for i = 1, steps do state = (state * 31 + i) % 65537 end
  end
  return first, second
end

function cases.host()
  return work, function(steps) spin(steps * step) end
end

function cases.waiting()
  return work, function(steps) sleep(steps * step) end
end

function cases.flags()
  local function under(flag)
    return function(steps)
      opscope.set_flag(flag)
      work(steps)
      opscope.clear_flag(flag)
    end
  end
  return under(17), under(18)
end

--- Two callers of `work`, which reach it by way of `through`.
---@param through fun(steps: integer)
---@return fun(steps: integer), fun(steps: integer)
local function callers(through)
  local function first(steps) through(steps) end
  local function second(steps) through(steps) end
  return first, second
end

function cases.direct() return callers(work) end

function cases.pcall()
  return callers(function(steps) pcall(work, steps) end)
end

function cases.coroutine()
  -- One coroutine serves both, so its frames must follow whichever resumes it.
  return callers(coroutine.wrap(function(steps)
    while true do steps = coroutine.yield(work(steps)) end
  end))
end

function cases.sort()
  return callers(function(steps)
    table.sort({ 1, 2 }, function(a, b) return work(steps) > 0 and a < b end)
  end)
end

local spent, start = 0, now()
if case == "periodic" then
  local function first(deadline) while now() < deadline do end end
  local function second(deadline) while now() < deadline do end end
  for cycle = 0, seconds / period do
    local before = now()
    first(start + (cycle + 0.75) * period)
    spent = spent + now() - before
    second(start + (cycle + 1) * period)
  end
else
  local first, second = cases[case]()
  math.randomseed(1)
  repeat
    local steps = math.floor((2 + 6 * math.random()) * period / step)
    local before = now()
    first(3 * steps)
    spent = spent + now() - before
    second(steps)
  until now() - start > seconds
end
print("share: " .. spent / (now() - start))
