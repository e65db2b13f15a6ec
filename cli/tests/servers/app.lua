-- A page for lighttpd's mod_magnet, which knows nothing of opscope. The benchmark serves it too.
local request = lighty.r
local entities = { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;" }

local function escape(text)
  return (text:gsub("[<>&]", entities))
end

local function parse_query(query)
  local fields = {}
  for key, value in query:gmatch("([^&=]+)=([^&]*)") do fields[key] = value end
  return fields
end

local function find_products(count)
  local products = {}
  for number = 1, count do
    products[number] = { name = "Nuts & bolts <" .. number .. ">", cents = number * 7919 % 1000 }
  end
  table.sort(products, function(a, b) return a.cents < b.cents end)
  return products
end

local function render(products)
  local rows = {}
  for at, it in ipairs(products) do
    rows[at] = ("<tr><td>%s<td>%d.%02d"):format(escape(it.name), it.cents // 100, it.cents % 100)
  end
  return "<table>" .. table.concat(rows, "\n") .. "</table>"
end

local fields = parse_query(request.req_attr["uri.query"] or "")
request.resp_header["Content-Type"] = "text/html"
request.resp_body:set({ render(find_products(tonumber(fields.count) or 20)) })
return 200
