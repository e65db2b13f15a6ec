-- Runs a script under a line hook, and writes "COUNT LINE FILE" to hooked.txt for each line seen.

local seen = {}

---@param line integer
local function hook(_, line)
  local source = debug.getinfo(2, "S").source
  local lines = seen[source] or {}
  seen[source] = lines
  lines[line] = (lines[line] or 0) + 1
end

local create, wrap, exit = coroutine.create, coroutine.wrap, os.exit

---@param body function
---@return function
local function hooked(body)
  return function(...)
    debug.sethook(hook, "l")
    return body(...)
  end
end

function coroutine.create(body) return create(hooked(body)) end
function coroutine.wrap(body) return wrap(hooked(body)) end

function os.exit()
  debug.sethook()
  local out = assert(io.open("hooked.txt", "w"))
  for source, lines in pairs(seen) do
    if source:sub(1, 1) == "@" and source ~= "@line_hook.lua" then
      for line, count in pairs(lines) do
        out:write(count, " ", line, " ", source:sub(2), "\n")
      end
    end
  end
  out:close()
  exit(0)
end

arg = { [0] = arg[1], table.unpack(arg, 2) }
hooked(assert(loadfile(arg[0])))(table.unpack(arg))
os.exit()
