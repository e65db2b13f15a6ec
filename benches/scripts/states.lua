-- Keeps a number of Lua states alive: states.lua MODULE COUNT
local module, count = ...
local hold = assert(package.loadlib(module, "luaopen_states"))()
hold(math.tointeger(count), "scripts/request.lua")
