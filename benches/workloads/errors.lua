-- Protected calls, a third of which end in an error a few frames down.
local scale = tonumber(arg[1]) or 1
local refused = { code = 7 }

---@param value integer
---@param depth integer
---@return integer
local function validate(value, depth)
  if depth > 0 then return 1 + validate(value, depth - 1) end
  if value % 6 == 0 then error(refused) end
  if value % 6 == 3 then error("odd multiple", 0) end
  return value % 100
end

---@param problem table|string
---@return integer
local function classify(problem)
  return problem == refused and problem.code or #problem
end

local sum = 0
for i = 1, 1300000 * scale do
  local ok, result = pcall(validate, i, 3)
  sum = sum + (ok and result or classify(result))
  sum = sum + select(2, xpcall(validate, classify, i + 1, 1))
end
print(string.format("%d", sum))
