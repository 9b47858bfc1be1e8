-- Spends SECONDS of CPU time in loops that LuaJIT compiles: bare, calling C, and in a coroutine.
local function bare(rounds)
	local sum = 0
	for i = 1, rounds do sum = sum + i * i end
	return sum
end

local function calling(rounds)
	local sum = 0
	for i = 1, rounds do sum = sum + math.sin(i) end
	return sum
end

local resume = coroutine.wrap(function()
	while true do coroutine.yield(calling(30000)) end
end)

while os.clock() < tonumber(arg[1]) do
	bare(1000000)
	calling(30000)
	resume()
end
