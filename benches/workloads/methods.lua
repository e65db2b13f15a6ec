-- Method calls through metatables, with inheritance and several classes at one call site.
local scale = tonumber(arg[1]) or 1

---@param parent table?
---@return table
local function class(parent)
  local methods = setmetatable({}, parent)
  methods.__index = methods
  return methods
end

local Account = class()
local Savings = class(Account)
local Premium = class(Savings)

---@param amount integer
function Account:deposit(amount)
  self.balance = (self.balance + amount - self:fee()) % 100003
end

---@return integer
function Account:fee() return 3 end

---@return integer
function Account:worth() return self.balance end

---@return integer
function Savings:fee() return self.balance % 2 end

---@return integer
function Premium:worth() return Account.worth(self) + self.bonus end

local classes, accounts = { Account, Savings, Premium }, {}
for i = 1, 300 do
  accounts[i] = setmetatable({ balance = i, bonus = i % 7 }, classes[i % 3 + 1])
end

local sum = 0
for round = 1, 12000 * scale do
  for i = 1, #accounts do
    local account = accounts[i]
    account:deposit(round)
    sum = sum + account:worth()
  end
end
print(string.format("%d", sum))
