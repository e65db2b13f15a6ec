-- Reads and writes of arrays and hash tables.
local scale = tonumber(arg[1]) or 1

---@param limit integer
---@return integer[]
local function sieve(limit)
  local composite, primes = {}, {}
  for i = 1, limit do composite[i] = false end
  for i = 2, limit do
    if not composite[i] then
      primes[#primes + 1] = i
      for multiple = i * i, limit, i do composite[multiple] = true end
    end
  end
  return primes
end

---@param primes integer[]
---@param modulus integer
---@return integer
local function residues(primes, modulus)
  local seen = {}
  for _, prime in ipairs(primes) do
    local key = prime % modulus * 1009
    seen[key] = (seen[key] or 0) + 1
  end
  local weight = 0
  for key, count in pairs(seen) do weight = weight + key * count end
  return weight
end

---@param list integer[]
local function reverse(list)
  local low, high = 1, #list
  while low < high do
    list[low], list[high] = list[high], list[low]
    low, high = low + 1, high - 1
  end
end

local sum = 0
for round = 1, 90 * scale do
  local primes = sieve(100000)
  for turn = 1, 15 do
    reverse(primes)
    sum = sum + primes[turn]
  end
  sum = (sum + residues(primes, 1000 + round)) % 1000000007
end
print(string.format("%d", sum))
