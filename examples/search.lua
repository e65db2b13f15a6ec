-- A small full-text search engine, to have something to profile:
--
--     opscope lua examples/search.lua [DOCUMENTS]
--
-- It makes up a library, indexes it, and answers queries that have spelling mistakes. Each phase
-- sets a flag, so that the report shows its share of the time.

local opscope = require "opscope"

---Runs `work` with a flag set. Flags above 16 show without clearing the one that is set at first.
---@generic T
---@param flag integer
---@param name string
---@param work fun(...): T
---@return T
local function phase(flag, name, work, ...)
  opscope.name_flag(flag, name)
  opscope.set_flag(flag)
  local result = work(...)
  opscope.clear_flag(flag)
  return result
end

local corpus = {}

local SYLLABLES = { "ba", "cor", "de", "fin", "gra", "hu", "ki", "lom", "mer", "no", "pra", "tu", "vel" }
local ENDINGS = { "", "", "", "s", "ed", "ing", "ly", "ness" }

---@param size integer
---@return string[]
function corpus.vocabulary(size)
  local words = {}
  for i = 1, size do
    local parts = {}
    for j = 1, math.random(2, 4) do
      parts[j] = SYLLABLES[math.random(#SYLLABLES)]
    end
    words[i] = table.concat(parts)
  end
  return words
end

---Early words of the vocabulary are common and late ones rare, as in a real language.
---@param words string[]
---@return string
function corpus.word(words)
  return words[math.floor((#words) ^ math.random())] .. ENDINGS[math.random(#ENDINGS)]
end

---@param words string[]
---@return string
function corpus.sentence(words)
  local parts = {}
  for i = 1, math.random(5, 15) do
    parts[i] = corpus.word(words)
  end
  return table.concat(parts, " "):gsub("^%l", string.upper) .. "."
end

---@param words string[]
---@param count integer
---@return string[]
function corpus.documents(words, count)
  local documents = {}
  for id = 1, count do
    local sentences = {}
    for i = 1, math.random(4, 20) do
      sentences[i] = corpus.sentence(words)
    end
    documents[id] = table.concat(sentences, " ")
  end
  return documents
end

local text = {}

local SUFFIXES = { "ness", "ing", "ed", "ly", "s" }

---@param word string
---@return string
function text.stem(word)
  for _, suffix in ipairs(SUFFIXES) do
    if word:sub(-#suffix) == suffix then
      return word:sub(1, -#suffix - 1)
    end
  end
  return word
end

---@param document string
---@return fun(): string?
function text.terms(document)
  ---@return nil
  local function tokenize()
    for word in document:lower():gmatch("%a+") do
      coroutine.yield(text.stem(word))
    end
  end
  return coroutine.wrap(tokenize)
end

---The fewest letters to add, drop or change that turn one word into the other.
---@param a string
---@param b string
---@return integer
function text.distance(a, b)
  local letters, row = { b:byte(1, -1) }, {}
  for j = 0, #b do
    row[j] = j
  end
  for i = 1, #a do
    local letter, diagonal = a:byte(i), row[0]
    row[0] = i
    for j = 1, #b do
      local change = letter == letters[j] and diagonal or diagonal + 1
      diagonal = row[j]
      row[j] = math.min(change, diagonal + 1, row[j - 1] + 1)
    end
  end
  return row[#b]
end

---@class Index
---@field postings table<string, {id: integer, count: integer}[]>
---@field terms string[]
---@field lengths integer[]
---@field total integer
local Index = {}
Index.__index = Index

---@param documents string[]
---@return Index
function Index.build(documents)
  local index = setmetatable({ postings = {}, terms = {}, lengths = {}, total = 0 }, Index)
  for id, document in ipairs(documents) do
    index:add(id, document)
  end
  return index
end

---@param id integer
---@param document string
function Index:add(id, document)
  local length = 0
  for term in text.terms(document) do
    local postings = self:postings_of(term)
    local last = postings[#postings]
    if last and last.id == id then
      last.count = last.count + 1
    else
      postings[#postings + 1] = { id = id, count = 1 }
    end
    length = length + 1
  end
  self.lengths[id], self.total = length, self.total + length
end

---@param term string
---@return {id: integer, count: integer}[]
function Index:postings_of(term)
  if not self.postings[term] then
    self.postings[term] = {}
    table.insert(self.terms, term)
  end
  return self.postings[term]
end

---The known term that is nearest in spelling.
---@param term string
---@return string
function Index:correct(term)
  if self.postings[term] then
    return term
  end
  local best, least = term, math.huge
  for _, known in ipairs(self.terms) do
    local distance = math.abs(#known - #term) <= 1 and text.distance(term, known)
    if distance and distance < least then
      best, least = known, distance
    end
  end
  return best
end

---Adds a term's BM25 weight to the score of each document that has it.
---@param term string
---@param scores table<integer, number>
function Index:score(term, scores)
  local postings, documents = self.postings[term] or {}, #self.lengths
  local rarity = math.log(1 + (documents - #postings + 0.5) / (#postings + 0.5))
  for _, posting in ipairs(postings) do
    local size = self.lengths[posting.id] * documents / self.total
    local weight = rarity * posting.count * 2.2 / (posting.count + 0.3 + 0.9 * size)
    scores[posting.id] = (scores[posting.id] or 0) + weight
  end
end

---@param scores table<integer, number>
---@return integer[]
local function rank(scores)
  ---@param a integer
  ---@param b integer
  ---@return boolean
  local function better(a, b)
    return scores[a] > scores[b] or scores[a] == scores[b] and a < b
  end
  local ids = {}
  for id in pairs(scores) do
    ids[#ids + 1] = id
  end
  table.sort(ids, better)
  return ids
end

---The documents that match, the best first.
---@param query string
---@return integer[]
function Index:search(query)
  local scores = {}
  for term in text.terms(query) do
    self:score(self:correct(term), scores)
  end
  return rank(scores)
end

---@param index Index
---@param words string[]
---@return integer matches
local function answer_queries(index, words)
  local matches = 0
  for number = 1, 160 do
    local query = string.format("%s %s", corpus.word(words), corpus.word(words))
    if number % 4 == 0 then
      query = query:gsub("[aeiou]", "y", 1)
    end
    matches = matches + #index:search(query)
  end
  return matches
end

math.randomseed(1)
local count = assert(math.tointeger(tonumber(arg[1] or "3000")), "expected a number of documents")
local words = corpus.vocabulary(3000)
local documents = phase(17, "writing", corpus.documents, words, count)
local index = phase(18, "indexing", Index.build, documents)
local matches = phase(19, "searching", answer_queries, index, words)
print(string.format("%d documents, %d words, %d terms, %d matches", count, index.total, #index.terms, matches))
