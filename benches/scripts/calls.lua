-- Makes Lua go through one of its hooks many times, and prints how many. Usage: calls.lua CASE SCALE
local case, scale = arg[1], tonumber(arg[2])

--- Each case gives the number of calls that it made.
---@type table<string, fun(): integer>
local cases = {}

---@param turns number
---@return integer
local function scaled(turns) return math.ceil(turns * scale) end

function cases.empty() return 0 end

function cases.publish()
  local turns, a, b, c = scaled(8e6), 0, 0, 0
  for i = 1, turns do a = i; b = i; c = i end
  return 4 * turns
end

function cases.guard()
  local turns, native = scaled(4e6), math.abs
  for i = 1, turns do native(i) end
  return turns
end

--- Lua without hooks has no flags, so the whole call is the cost.
function cases.flag()
  local turns, found, opscope = scaled(2e6), pcall(require, "opscope")
  if found then
    local set, clear = opscope.set_flag, opscope.clear_flag
    for _ = 1, turns do set(17); clear(17) end
  end
  return 2 * turns
end

--- As for a flag, the whole call is the cost, with the closing of its result.
function cases.label()
  local turns, found, opscope = scaled(1e6), pcall(require, "opscope")
  if found then
    local label, routes = opscope.label, { "/", "/login", "/cart/items", "/users/:id/orders" }
    for i = 1, turns do local _ <close> = label("route", routes[i % 4 + 1]) end
  end
  return turns
end

function cases.count()
  local turns = scaled(2e7)
  for _ = 1, turns do end
  return turns
end

--- Each table is allocated and freed.
function cases.event()
  local turns = scaled(2e6)
  for _ = 1, turns do local _ = {} end
  return 2 * turns
end

function cases.register()
  local turns = scaled(4e4)
  for _ = 1, turns do load("local a, b = ... return a + b") end
  return turns
end

print(cases[case]())
