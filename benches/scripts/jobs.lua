-- A server whose workers come and go, and in which every process loads code that no other has.
-- Usage: jobs.lua SECONDS, in a host with the functions `fork` and `wait`; or jobs.lua, as one worker.
local label = require("opscope").label

--- Text that does not compress, so that the recording grows fast.
local function noise(length)
  local bytes = {}
  for at = 1, length do bytes[at] = math.random(48, 122) end
  return string.char(table.unpack(bytes))
end

local function run_job()
  local id = ("%x"):format(math.random(0))
  local _ <close> = label("route", "/" .. math.random(20))
  local _ <close> = label("job", id)
  local text = ([[
    -- %s
    local function job_%s(turns)
      local sum = 0
      for i = 1, turns do sum = sum + i %% %d end
      return sum
    end
    return job_%s]]):format(noise(1000), id, math.random(2, 99), id)
  assert(load(text, "=jobs/" .. id))()(500000)
end

local function work(jobs)
  for _ = 1, jobs do run_job() end
end

if not arg[1] then
  -- Two workers that start in one second can have the same seed.
  math.randomseed(string.unpack("j", assert(io.open("/dev/urandom")):read(8)))
  return work(40)
end

local stop = os.time() + tonumber(arg[1])
while os.time() < stop do
  local seed = math.random(0)
  if fork() == 0 then
    math.randomseed(seed)
    work(40)
    os.exit(true)
  end
  work(20)
  assert(os.execute("lua5.4 scripts/jobs.lua"))
  assert(wait())
  collectgarbage()
end
