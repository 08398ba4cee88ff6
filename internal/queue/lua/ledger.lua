-- The keys of the ledger. All begin with KEYS[1], whose hash tag keeps them in
-- one slot of a Redis Cluster.
--
--   entries          hash  key -> Entry, for queries that have not ended
--   leases, grants   zset  key, by deadline
--   user:U           set   keys that hold a slot of user U
--   cluster:C        set   keys that hold a slot on cluster C
--   line:L U         zset  U's waiting keys in lane L, in their order
--   ready:L          zset  "WAITING_SINCE U" of users under their limit, by share
--   ranks:U          hash  lane -> U's member of ready:L, or ""
--   limits           hash  user -> "MAX_RUNNING WEIGHT", while they wait
--   served           hash  user -> when they last gave up a slot, while they wait
--   lanes            hash  lane -> its Demand
--   held             hash  queries, bytes, pool:P -> waiting places in use; latest -> the last stamp
--   drains           hash  cluster -> its latest drain or resume
--   replicas         zset  by when they count as gone
--   born             string  when the ledger was first swept
--   history          list  Entry, newline, About; newest first
--   query:KEY        hash  about, rest, request         (expires)
--   ended:KEY        string  the tombstone              (expires)
--   id:QUERY_ID      string  KEY                        (expires)
--
-- Instants and durations stay strings: cjson would round them.

local base, call = KEYS[1], redis.call
local args = cjson.decode(ARGV[2])
local now = tonumber(args.now)

-- How long payloads outlast a lease, for when no replica is left to end the query.
local SPARE_MS = 24 * 3600 * 1000
local PROGRESS = { waiting = 1, parked = 1, granted = 1, admitted = 1, submitted = 2, running = 3, ended = 4 }

local function whole(number) return string.format('%.0f', number) end

local function later(a, b)
  if tonumber(a) > tonumber(b) then return a end
  return b
end

-- Entries are decoded once, and encoded once if they changed: by reply or by
-- flush, which writes them back. A step changes no entry after its reply.
local loaded, changed, texts = {}, {}, {}

local function load(key)
  if loaded[key] == nil then
    texts[key] = call('HGET', base .. 'entries', key)
    loaded[key] = texts[key] and cjson.decode(texts[key])
  end
  return loaded[key]
end

local function save(e)
  loaded[e.key], changed[e.key], texts[e.key] = e, true, nil
end

local function text_of(key)
  texts[key] = texts[key] or cjson.encode(loaded[key])
  return texts[key]
end

local function flush()
  for key in pairs(changed) do
    if loaded[key] then call('HSET', base .. 'entries', key, text_of(key)) end
  end
end

local function tombstone(key) return call('GET', base .. 'ended:' .. key) end

-- reply is a query's entry or tombstone, then the payloads that are asked for.
local function reply(key, with_description, with_request)
  local fields = { load(key) and text_of(key) or tombstone(key) or '{}' }
  if with_description then
    fields[2], fields[3] = unpack(call('HMGET', base .. 'query:' .. key, 'about', 'rest'))
  elseif with_request then
    fields[2], fields[3], fields[4] = false, false, call('HGET', base .. 'query:' .. key, 'request')
  end
  return fields
end

local function lifetime_ms(e)
  return whole(math.max(tonumber(e.deadline) - now, 0) / 1000 + SPARE_MS)
end

local function set_deadline(e, deadline)
  local hour = 3600 * 1e6
  local crossed = math.floor(tonumber(deadline) / hour) ~= math.floor(tonumber(e.deadline) / hour)
  e.deadline = deadline
  call('ZADD', base .. 'leases', deadline, e.key)
  if crossed then
    call('PEXPIRE', base .. 'query:' .. e.key, lifetime_ms(e))
    if e.query_id then call('PEXPIRE', base .. 'id:' .. e.query_id, lifetime_ms(e)) end
  end
  save(e)
end

local function renew(e, lease)
  e.polled = later(e.polled, lease.polled)
  set_deadline(e, later(e.deadline, lease.deadline))
end

local function set_submission(e, from)
  e.id, e.query_id, e.site, e.next, e.accepted = from.id, from.query_id, from.site, from.next, from.accepted
  call('SET', base .. 'id:' .. e.query_id, e.key, 'PX', lifetime_ms(e))
  save(e)
end

-- describe stores the About and Rest that came with the call.
local function describe(e)
  call('HSET', base .. 'query:' .. e.key, 'about', ARGV[3], 'rest', ARGV[4])
  call('PEXPIRE', base .. 'query:' .. e.key, lifetime_ms(e))
end

-- blank returns a copy of an entry that holds nothing yet.
local function blank(from)
  local e = {}
  for field, value in pairs(from) do e[field] = value end
  e.slot, e.size = nil, nil
  if (PROGRESS[e.state] or 0) < PROGRESS.submitted then e.state, e.cluster = 'parked', nil end
  return e
end

local function add(e)
  describe(e)
  set_deadline(e, e.deadline)
  return e
end

-- A wake-up is only a hint, so a user who may not publish loses nothing else.
local function wake(key) redis.pcall('PUBLISH', base .. 'wake', key) end

local function count_held(field, n)
  if call('HINCRBY', base .. 'held', field, n) == 0 then call('HDEL', base .. 'held', field) end
end

-- charge makes a query use a waiting place for the request that came with the call.
local function charge(e, from)
  e.lane, e.pool, e.size = from.lane, from.pool, from.size
  call('HSET', base .. 'query:' .. e.key, 'request', ARGV[5])
  count_held('pool:' .. e.pool, 1)
  count_held('queries', 1)
  count_held('bytes', e.size)
  save(e)
end

-- discharge frees a query's waiting place, and tells any poll that waits there.
local function discharge(e)
  if not e.size then return end
  call('HDEL', base .. 'query:' .. e.key, 'request')
  count_held('pool:' .. e.pool, -1)
  count_held('queries', -1)
  count_held('bytes', -e.size)
  if call('HEXISTS', base .. 'held', 'queries') == 0 then call('HDEL', base .. 'held', 'latest') end
  e.size = nil
  save(e)
  wake(e.key)
end
