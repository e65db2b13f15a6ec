-- Spends time under names that could break a page, far down a long file, and under a very
-- deep stack.

---Keeps the VM busy for long enough to be sampled.
---@return integer
local function spin()
  local sum, finish = 0, os.clock() + 0.04
  repeat
    for i = 1, 100000 do sum = sum + i end
  until os.clock() > finish
  return sum
end

---@param depth integer
---@return integer
local function descend(depth)
  if depth == 0 then return spin() + 1 end
  return descend(depth - 1) + 1
end

-- Without its loop this chunk would count as data, whose text is not recorded.
local source = "for _ = 1, 1 do (...)() end -- </script><img src=x onerror=console.error(1)> \27[2J \xff"
for _, name in ipairs { "</script><!--", "<b>bold</b>", "a;b 12", "two\nlines", "caf\xe9", "caf\xe8" } do
  assert(load(source, "=" .. name))(spin)
end
local wait = "local finish = os.clock() + 0.04 repeat until os.clock() > finish -- far down"
assert(load(("\n"):rep(50000) .. wait, "=long"))()
descend(100000)
