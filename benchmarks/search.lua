-- For wrk: asks for each line of a file in turn, and checks that every answer has a highlighted snippet.
local threads, requests, asked = {}, {}, 0
bad = 0

function setup(thread) table.insert(threads, thread) end

function init(args)
  for path in io.lines(args[1]) do table.insert(requests, wrk.format("GET", path)) end
end

function request()
  asked = asked + 1
  return requests[(asked - 1) % #requests + 1]
end

function response(status, _, body)
  if status ~= 200 or not body:find("<mark>", 1, true) then bad = bad + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"requests": %d, "rate": %f, "p95": %f, "errors": %d, "unmarked": %d}',
    summary.requests, summary.requests / summary.duration * 1e6, latency:percentile(95) / 1000,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout, threads[1]:get("bad")))
end
