-- Spends three quarters of its CPU time in `first`, and a quarter in `second`. Three busy processes
-- share its CPU during one of them. Usage: crowd.lua first|second SECONDS
local crowded, seconds = arg[1], tonumber(arg[2])

-- The CPU time of this thread alone: `os.clock` would count a recorder in the same process too.
---@return number
local function clock()
  local file <close> = assert(io.open "/proc/thread-self/schedstat")
  return file:read "n" / 1e9
end

---@param length number
local function work(length)
  local stop = clock() + length
  repeat
    for _ = 1, 200000 do end
  until clock() >= stop
end

local function first() work(seconds * 0.75) end
local function second() work(seconds * 0.25) end

---@param phase fun()
---@param rivals integer
---@return number seconds
local function timed(phase, rivals)
  local started = {}
  for i = 1, rivals do
    local pipe = assert(io.popen "echo $$; while kill -0 $PPID; do :; done")
    started[i] = { pipe = pipe, id = pipe:read "l" }
  end
  local before = clock()
  phase()
  local taken = clock() - before
  for _, rival in ipairs(started) do
    os.execute("kill " .. rival.id)
    rival.pipe:close()
  end
  return taken
end

-- Keeps this thread, and so the rivals, to the last of its CPUs. The sampler keeps them all.
local status = assert(io.open "/proc/self/status"):read "a"
local cpu = status:match "Cpus_allowed_list:[^\n]-(%d+)\n"
assert(os.execute("taskset -pc " .. cpu .. " $PPID > /dev/null"))

local larger = timed(first, crowded == "first" and 3 or 0)
local smaller = timed(second, crowded == "second" and 3 or 0)
print("share:", larger / (larger + smaller))
