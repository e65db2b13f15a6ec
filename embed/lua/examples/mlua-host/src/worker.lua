-- Spends time in Lua, in a C module, in Rust and asleep.

local lpeg = require "lpeg"

local name = ...
require("opscope").name_vm(name)

local numbers = lpeg.Ct((lpeg.C(lpeg.R("09") ^ 1) + 1) ^ 0)

---@param list string[]
---@return integer
local function checksum(list)
  local sum = 0
  for _ = 1, 20 do
    for i = 1, #list do
      sum = (sum * 31 + #list[i]) % 65521
    end
  end
  return sum
end

local text, sum, primes = string.rep("12, 345, 6789; ", 4000), 0, 0
for _ = 1, 20 do
  sum = checksum(numbers:match(text))
  primes = host.count_primes(30000)
  host.sleep(5)
end
return string.format("%s: checksum %d, %d primes", name, sum, primes)
