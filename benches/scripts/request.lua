-- A small script for each of many states. It runs long enough for a tick at 10 kHz to find it.
local function weigh(text, position)
  return text:byte(position % #text + 1) * position
end

function handle(path)
  local sum = 0
  for position = 1, 2000 do
    sum = (sum + weigh(path, position)) % 65521
  end
  return string.format("%s %d", path, sum)
end

response = handle("/index.html")
