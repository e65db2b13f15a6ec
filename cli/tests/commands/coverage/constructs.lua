-- Each way that control can move in Lua, for comparing counts with a line hook.

local function sign(n)
  if n < 0 then
    return -1
  elseif n == 0 then
    return 0
  else
    return 1
  end
end

local function unused(...)
  return ...
end

local function sum(...)
  local total = 0
  for _, n in ipairs { ... } do
    total = total + n
  end
  return total
end

local meta = { __add = function() return 1 end, __lt = function() error("no order") end }
local object = setmetatable({}, meta)

local function risky(n)
  local value = n % 3 == 0 and object + 1 or n + 1
  if n % 4 == 0 and object < object then
    value = unused(value)
  end
  local quotient = value // (n % 5); value = quotient
  return value
end

local function countdown(n)
  if n == 0 then return n end
  return countdown(n - 1)
end

for n = -3, 20 do
  sign(n)
  pcall(risky, n)
  local small = n < 5
  if small and n > 0
    or n == 17 then
    goto continue
  end
  countdown(sum(1, 2))
  ::continue::
end

for _ = 1, 0 do
  unused()
end
for n = 1, 4 do sum(n) end
for _ in pairs {} do unused() end

local n = 0
while n < 10 do n = n + 1 end
repeat
  n = n - 3
until n < 0
while true do
  n = n + 1
  if n > 3 then break end
end

local numbers = coroutine.wrap(function()
  for step = 1, math.huge do
    local reply = coroutine.yield(step); n = reply or n
  end
end)
for step in numbers do
  if step == 6 then
    break
  end
end

local function pause() return coroutine.yield() end
local paused = coroutine.wrap(function() pause() pause() end)
for _ = 1, 3 do paused() end

pcall(function()
  local _ <close> = setmetatable({}, { __close = function() n = 0 end })
  for _ = 1, {} do
    unused()
  end
end)
pcall(function()
  for _ in error do
    unused()
  end
end)
table.sort({ 3, 1, 2 }, function(a, b)
  return a < b
end)
