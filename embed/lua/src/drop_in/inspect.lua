-- Runs in the system's interpreter, before any code of the user's. If that is plain Lua, which ours
-- can stand in for, it returns package.path, package.cpath and the words of the command.

local libraries = " _G coroutine debug io math os package string table utf8 "
local globals = libraries .. "_VERSION arg assert collectgarbage dofile error getmetatable ipairs \z
  load loadfile next pairs pcall print rawequal rawget rawlen rawset require select setmetatable \z
  tonumber tostring type warn xpcall "

local function has_exactly(fields, names)
  local _, missing = names:gsub("%S+", "")
  for name in next, fields do
    if not names:find(" " .. name .. " ", 1, true) then return false end
    missing = missing - 1
  end
  return missing == 0 and not getmetatable(fields)
end

local is_plain = _VERSION == "Lua 5.4"
  and string.packsize("j") == 8 and string.packsize("n") == 8
  and has_exactly(_G, globals)
  and has_exactly(package.loaded, libraries)
  and has_exactly(package.preload, "")
  and #package.searchers == 4

if is_plain then
  local first = 0
  while arg[first - 1] do first = first - 1 end
  return package.path, package.cpath, table.unpack(arg, first)
end
