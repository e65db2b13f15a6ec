-- Serves short requests with a wait after each, and once stalls in their place.
-- Usage: stall.lua SECONDS

---@param seconds number
local function work(seconds)
  local stop = os.clock() + seconds
  repeat
    for _ = 1, 10000 do end
  until os.clock() >= stop
end

local function serve() work(0.005) end
local function stall() work(tonumber(arg[1])) end

for request = 1, 40 do
  if request == 25 then stall() else serve() end
  os.execute "sleep 0.02"
end
