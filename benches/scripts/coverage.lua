-- Runs a script under luacov. Usage: coverage.lua -o STATISTICS SCRIPT [ARG...]
table.remove(arg, 1)
local statistics, script = table.remove(arg, 1), table.remove(arg, 1)

local runner = require "luacov.runner"
runner.init { statsfile = statistics }
dofile(script)
runner.shutdown()
