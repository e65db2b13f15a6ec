local function decoy() return 1 + math.pi end
local function churn(turns)
  local kept, mixed = table.pack(), 0
  for turn = 1, turns do
    kept[turn % 64 + 1] = { turn }
    mixed = mixed ~ turn
  end
  error(mixed)
end
assert(decoy and not pcall(coroutine.wrap(churn), TURNS))
