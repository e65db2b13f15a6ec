-- Deep stacks: mutual recursion 5,000 frames down, along a path that differs each time.
local scale = tonumber(arg[1]) or 1
local right

---@param state integer
---@return integer
local function mix(state)
  for i = 1, 8 do state = (state * 75 + i) % 65537 end
  return state
end

---@param depth integer
---@param state integer
---@return integer
local function left(depth, state)
  if depth == 0 then return state end
  state = mix(state)
  return 1 + (state % 2 == 0 and left or right)(depth - 1, state)
end

---@param depth integer
---@param state integer
---@return integer
function right(depth, state)
  if depth == 0 then return state end
  return 2 + left(depth - 1, mix(state))
end

local sum = 0
for round = 1, 700 * scale do sum = sum + left(5000, round) end
print(string.format("%d", sum))
