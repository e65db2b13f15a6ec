local Queue = {}
Queue.__index = Queue

function Queue.new()
  return setmetatable({ first = 1, last = 0 }, Queue)
end

function Queue:push(value)
  self.last = self.last + 1
  self[self.last] = value
end

function Queue:pop()
  if self.first > self.last then
    error("the queue is empty")
  end
  self.first = self.first + 1
  return self[self.first - 1]
end

function Queue:clear()
  self.first = self.last + 1
end

return Queue
