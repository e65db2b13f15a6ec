local Queue = require "queue"

describe("a queue", function()
  it("gives values back in order", function()
    local queue = Queue.new()
    queue:push("a")
    queue:push("b")
    assert.equal("a", queue:pop())
    assert.equal("b", queue:pop())
  end)

  it("refuses to pop nothing", function()
    assert.has_error(function() Queue.new():pop() end, "the queue is empty")
  end)
end)
