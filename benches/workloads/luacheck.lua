-- A real program: luacheck over part of Penlight. Debian packages: lua-check, lua-penlight.
local scale = tonumber(arg[1]) or 1

-- Debian installs luacheck for 5.1 alone. The folder comes first, or this file could be found instead.
package.path = "/usr/share/lua/5.1/?.lua;/usr/share/lua/5.1/?/init.lua;" .. package.path
local luacheck = require "luacheck"

local sources = {}
for i, name in ipairs { "List", "Date", "stringx", "tablex", "xml" } do
  local file = assert(io.open(assert(package.searchpath("pl." .. name, package.path))))
  sources[i] = file:read("*a")
  file:close()
end

local sum = 0
for _ = 1, math.max(1, 4 * scale) do
  for i, warnings in ipairs(luacheck.check_strings(sources, { std = "min", max_line_length = 80 })) do
    for _, warning in ipairs(warnings) do sum = sum + i * warning.line end
  end
end
print(string.format("%d", sum))
