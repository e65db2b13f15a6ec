-- For mod_magnet: two routes that run the same function, one of them three times as often.
local route = lighty.r.req_attr["uri.path"]
local _ <close> = require("opscope").label("route", route)

local function work()
  local sum = 0
  for i = 1, 10000 do sum = sum + i % 7 end
  return sum
end

for _ = 1, route == "/heavy" and 3 or 1 do work() end
return 200
