-- Delays each reply by the latency in its URL plus its length at the rate of one connection.
local BYTES_PER_SECOND = 90e6

local origin = {}
local sizes = {}
local waiting, requests, bytes, files, seen = 0, 0, 0, 0, {}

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
    local seconds = ngx.var.latency_ms / 1000 + reply_length() / BYTES_PER_SECOND
    if seconds >= 0.001 then
        ngx.sleep(seconds)
    end
end

function origin.count()
    waiting = waiting - 1
    requests = requests + 1
    bytes = bytes + ngx.var.body_bytes_sent
    if not seen[ngx.var.name] then
        seen[ngx.var.name] = true
        files = files + 1
    end
end

-- The traffic since the last report, with the requests that their client did not wait for.
function origin.report()
    while waiting > 0 do
        ngx.sleep(0.005)
    end
    ngx.say(string.format("%d %d %d", requests, bytes, files))
    requests, bytes, files, seen = 0, 0, 0, {}
end

return origin
