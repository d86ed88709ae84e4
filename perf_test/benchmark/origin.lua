-- Delays each reply by the latency in its URL plus `origin.seconds_a_byte` for its length.
local origin = {}
local sizes = {}
local waiting, requests, bytes, files, connections, seen = 0, 0, 0, 0, 0, {}

local function file_size(path)
    local file = not sizes[path] and io.open(path)
    if file then
        sizes[path] = file:read(0) and file:seek("end") or 0 -- a folder opens, but cannot be read
        file:close()
    end
    return sizes[path] or 0
end

local function reply_length()
    if ngx.req.get_method() == "HEAD" then
        return 0
    end
    local size = file_size(ngx.var.request_filename)
    local first, last = (ngx.var.http_range or ""):match("^bytes=(%d*)-(%d*)$")
    first, last = tonumber(first), tonumber(last)
    if not first then
        return math.min(last or size, size)
    end
    return math.max(math.min((last or size) + 1, size) - first, 0)
end

function origin.delay()
    waiting = waiting + 1
    local seconds = ngx.var.latency_ms / 1000 + reply_length() * origin.seconds_a_byte
    if seconds >= 0.001 then
        ngx.sleep(seconds)
    end
end

function origin.count()
    waiting = waiting - 1
    requests = requests + 1
    bytes = bytes + ngx.var.body_bytes_sent + (ngx.var.content_length or 0)
    if ngx.var.connection_requests == "1" then
        connections = connections + 1
    end
    if not seen[ngx.var.uri] then
        seen[ngx.var.uri] = true
        files = files + 1
    end
end

-- The traffic since the last report, with the requests that their client did not wait for.
function origin.report()
    while waiting > 0 do
        ngx.sleep(0.005)
    end
    ngx.say(string.format("%d %d %d %d", requests, bytes, files, connections))
    requests, bytes, files, connections, seen = 0, 0, 0, 0, {}
end

return origin
