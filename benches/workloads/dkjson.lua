-- A real program: dkjson encodes and decodes a document. Debian package: lua-dkjson.
local scale = tonumber(arg[1]) or 1

-- Without the working folder, or this file could be found instead.
package.path = package.path:gsub("%./%?%.lua;?", "")
local json = require "dkjson"

local orders = {}
for i = 1, 200 do
  orders[i] = {
    id = i,
    customer = { name = 'Customer "' .. i .. '"', address = i .. " High Street\nNorth", active = i % 3 == 0 },
    prices = { i + 0.25, i * 2 + 0.5, i * 3 + 0.75 },
  }
end
local layout = { keyorder = { "id", "customer", "name", "address", "active", "prices" } }

local sum = 0
for round = 1, 75 * scale do
  local text = json.encode(orders, layout)
  sum = sum + #text + json.decode(text)[round % #orders + 1].id
end
print(string.format("%d", sum))
