-- A tree-walking evaluator, 120 frames deep, whose stacks never repeat. It runs until it is ended.
local random = math.random
math.randomseed(1)

---@type (fun(depth: integer): number)[]
local nodes = {}

---@param depth integer
---@return number
local function evaluate(depth)
  if depth > 0 then return (nodes[random(#nodes)](depth - 1)) end
  local sum = 0
  for i = 1, 300 do sum = sum + i % 7 end
  return sum
end

local function add(depth) return evaluate(depth) + 1 end
local function subtract(depth) return evaluate(depth) - 1 end
local function halve(depth) return evaluate(depth) / 2 end
local function negate(depth) return -evaluate(depth) end
nodes = { add, subtract, halve, negate }

while true do evaluate(60) end
