-- A very short script, like a hook or a one-line tool: over in a fraction of a millisecond.
local words = {}
for word in ("the quick brown fox jumps over the lazy dog"):gmatch("%a+") do
  words[#words + 1] = word:upper()
end
table.sort(words)
print(#table.concat(words, " "))
