-- Loads so many functions, and then writes a byte for each step of work, for ever. Usage: steady.lua COUNT
local kept = {}
for i = 1, tonumber(arg[1]) do kept[i] = load("local a, b = ... return a * b + " .. i) end

local function step()
  local sum = 0
  for i = 1, 50000 do sum = sum + i % 7 end
  return sum
end

io.stdout:setvbuf("no")
while true do
  step()
  assert(io.write("."))
end
