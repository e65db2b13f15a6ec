-- Requests of two routes take turns in random order, each in a coroutine that labels itself once. Both
-- run the same function between yields, one of them three times as often. Usage: coroutines.lua SECONDS
local label = require("opscope").label

local function work()
  local sum = 0
  for i = 1, 2000 do sum = sum + i % 7 end
  return sum
end

local function serve(route, calls)
  local _ <close> = label("route", route)
  for _ = 1, 8 do
    for _ = 1, calls do work() end
    coroutine.yield(true)
  end
end

math.randomseed(1)
while os.clock() < tonumber(arg[1]) do
  local waiting = {}
  for at = 1, 32 do
    local route, calls = "/light", 1
    if at % 2 == 0 then route, calls = "/heavy", 3 end
    waiting[at] = coroutine.wrap(function() serve(route, calls) end)
  end
  while #waiting > 0 do
    local at = math.random(#waiting)
    if not waiting[at]() then table.remove(waiting, at) end
  end
end
