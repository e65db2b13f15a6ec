-- The usual profiler in plain Lua: a count hook that tallies lines. Usage: hook.lua SCRIPT [ARG...]
local script = table.remove(arg, 1)
local tallies, samples = {}, 0

debug.sethook(function()
  local line = debug.getinfo(2, "l").currentline
  tallies[line] = (tallies[line] or 0) + 1
  samples = samples + 1
end, "", 1000)
dofile(script)
debug.sethook()
print("samples: " .. samples)
