-- Takes records through five stages of different kinds. Usage: stages.lua ROUNDS [FACTOR]
-- `checksum` does FACTOR times its usual work.
local rounds, factor = tonumber(arg[1]), tonumber(arg[2]) or 1

local function build(round)
  local records = {}
  for i = 1, 300 do records[i] = { id = i, weight = (i * 7919 + round) % 1009 } end
  return records
end

local function checksum(round)
  local state = round
  for i = 1, math.floor(12000 * factor) do state = (state * 31 + i) % 65537 end
  return state
end

local function rank(records)
  table.sort(records, function(a, b) return a.weight < b.weight end)
end

local function smooth(records)
  local level = 0.0
  for _ = 1, 25 do
    for i = 1, #records do level = level * 0.9 + records[i].weight * 0.1 end
  end
  return level
end

local function render(records)
  local lines = {}
  for i, record in ipairs(records) do lines[i] = record.id .. "=" .. record.weight end
  return table.concat(lines, ",")
end

local sum = 0
for round = 1, rounds do
  local records = build(round)
  rank(records)
  sum = sum + checksum(round) + smooth(records) // 1 + #render(records)
end
print(string.format("%d", sum))
