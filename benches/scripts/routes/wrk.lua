-- For wrk: asks for the two routes in turn.
local turn = 0

function request()
  turn = turn + 1
  return wrk.format("GET", turn % 2 == 0 and "/heavy" or "/light")
end
