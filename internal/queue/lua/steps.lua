-- The methods of Store, which documents them: the twin of memory.go.
-- ARGV is the step's name, its arguments as JSON, then About, Rest and Request.

-- How long the winner of an End can ask again for the description.
local AFTERLIFE_MS = 60 * 1000

local steps = {}

local function forget(e)
  withdraw(e)
  discharge(e)
  call('ZREM', base .. 'leases', e.key)
  call('HDEL', base .. 'entries', e.key)
  loaded[e.key] = false
end

local function keep_ms(e) return whole(tonumber(e.keep) / 1e6) end

function steps.admit()
  local key = args.entry.key
  local e = load(key)
  if (e and (e.state ~= 'admitted' or e.lane or e.cause)) or (not e and tombstone(key)) then return reply(key) end
  if anyone_waits() and learn(args.entry.user) then dispatch() end
  if e then
    seat(e)
    dispatch()
  else
    e = blank(args.entry)
    e.state, e.cluster = 'admitted', best_seat(e)
    if e.cluster then occupy(add(e)) end
  end
  return reply(key)
end

function steps.hold()
  local from, bounds = args.entry, args.bounds
  local known = load(from.key)
  if (known and known.cause) or tombstone(from.key) then return 'ended' end
  if known and (known.lane or PROGRESS[known.state] > 1) then return '' end
  local used = call('HMGET', base .. 'held', 'pool:' .. from.pool, 'queries', 'bytes')
  if tonumber(used[1] or 0) >= bounds.pool then return 'pool' end
  if tonumber(used[2] or 0) >= bounds.queries then return 'queries' end
  if tonumber(used[3] or 0) + from.size > bounds.bytes then return 'bytes' end
  if known then forget(known) end
  local e = add(blank(from))
  e.joined = stamp()
  charge(e, from)
  enqueue(e)
  dispatch()
  return ''
end

function steps.claim()
  local key = args.lease.key
  local e = load(key)
  if not e or not e.size or e.cause then return reply(key) end
  renew(e, args.lease)
  local returned = e.state == 'parked'
  if returned then enqueue(e) end
  if learn(e.user) or returned then dispatch() end
  if e.state ~= 'granted' and e.state ~= 'admitted' and e.priority ~= 'bypass' then return reply(key) end
  local seated = seat(e)
  if seated then call('ZADD', base .. 'grants', args.hand_over_by, key) else enqueue(e) end
  dispatch()
  return reply(key, false, seated)
end

function steps.submit()
  local s = args.submit
  local e = load(s.key)
  if e and not e.cause and e.cluster == s.cluster and e.query_id == s.replaces and e.state ~= 'granted' then
    if e.size then call('ZREM', base .. 'grants', e.key) end
    discharge(e)
    e.state, s.submission.id = 'submitted', e.id or s.submission.id
    set_deadline(e, s.deadline)
    set_submission(e, s.submission)
  end
  return reply(s.key)
end

function steps.start()
  local e = load(args.lease.key)
  if e and e.state == 'submitted' and e.query_id == args.query_id and not e.cause then
    e.state = 'running'
    renew(e, args.lease)
    occupy(e)
  end
  return reply(args.lease.key)
end

function steps.doom()
  local d = args.doom
  local e = load(d.key)
  if e and not e.cause and not (d.before and PROGRESS[e.state] >= PROGRESS[d.before])
      and not (d.silent_since and tonumber(e.polled) > tonumber(d.silent_since)) then
    e.cause = d.cause
    set_deadline(e, args.reap_by)
  end
  return reply(d.key)
end

local function finish(key, token, report)
  local e = load(key)
  if not e then
    local ended = tombstone(key)
    if ended or not args.entry then return reply(key, ended and cjson.decode(ended).ended_by == token) end
    e = add(blank(args.entry))
    e.cluster = args.entry.cluster
  end
  forget(e)
  e.ran = e.ran or e.state == 'running'
  e.state, e.ended_by, e.report = 'ended', token, report
  local text, payloads = cjson.encode(e), base .. 'query:' .. key
  call('SET', base .. 'ended:' .. key, text, 'PX', keep_ms(e))
  if e.query_id then call('SET', base .. 'id:' .. e.query_id, key, 'PX', keep_ms(e)) end
  local about, rest = unpack(call('HMGET', payloads, 'about', 'rest'))
  call('PEXPIRE', payloads, AFTERLIFE_MS)
  if args.max_history > 0 and about and about ~= '' then
    call('LPUSH', base .. 'history', text .. '\n' .. about)
    call('LTRIM', base .. 'history', 0, args.max_history - 1)
  end
  dispatch()
  return { text, about, rest }
end

steps['end'] = function()
  local ending = args['end']
  local e = load(ending.key)
  if e and e.partial and ending.whole then return reply(ending.key) end
  return finish(ending.key, ending.token, ending.report)
end

local function renew_one(r)
  local e = load(r.key)
  if not e then
    local ended = tombstone(r.key)
    if not ended then return '' end
    call('PEXPIRE', base .. 'ended:' .. r.key, keep_ms(cjson.decode(ended)))
    return 'ended'
  end
  if PROGRESS[e.state] < (PROGRESS[r.reached] or 0) or (e.partial and r.complete) then return '' end
  local polled, deadline = tonumber(r.polled) > tonumber(e.polled), tonumber(e.deadline)
  if not e.cause and (polled or deadline < tonumber(r.deadline) or deadline <= now) then
    if e.state == 'running' and polled then occupy(e) end
    renew(e, r)
  end
  return e.state
end

function steps.renew()
  local states = {}
  for i, r in ipairs(args.renewals) do states[i] = renew_one(r) end
  return states
end

function steps.restore()
  local from = args.entry
  if from.state == 'ended' then return finish(from.key, from.ended_by, from.report) end
  if tombstone(from.key) then return {} end
  local e = load(from.key)
  if not e then
    e = add(blank(from))
  elseif e.partial and not from.partial then
    e.owner, e.partial = from.owner, nil
    describe(e)
  end
  local progress = PROGRESS[from.state] or 0
  if progress < PROGRESS.submitted then
    if from.size and not e.size and PROGRESS[e.state] < PROGRESS.submitted then
      park(e)
      charge(e, from)
    end
  elseif from.query_id > (e.query_id or '') or (from.query_id == e.query_id and progress >= PROGRESS[e.state]) then
    local counted = e.slot or from.slot
    withdraw(e)
    discharge(e)
    e.state, e.cluster = from.state, from.cluster
    set_submission(e, from)
    if counted then occupy(e) end
  end
  e.cause, e.lane = e.cause or from.cause, e.lane or from.lane
  renew(e, from)
  dispatch()
  return {}
end

function steps.sweep()
  for _, key in ipairs(call('ZRANGEBYSCORE', base .. 'grants', '-inf', args.now)) do park(load(key)) end
  call('SETNX', base .. 'born', args.now)
  local swept = { call('GET', base .. 'born') }
  for i, key in ipairs(call('ZRANGEBYSCORE', base .. 'leases', '-inf', args.now, 'LIMIT', 0, args.limit)) do
    call('ZADD', base .. 'leases', args.reap_by, key)
    swept[i + 1] = cjson.encode(load(key))
  end
  dispatch()
  return swept
end

function steps.sync()
  call('ZREMRANGEBYSCORE', base .. 'replicas', '-inf', args.now)
  call('ZADD', base .. 'replicas', args.present_until, args.replica)
  local news = false
  for cluster, change in pairs(args.drains) do
    if math.abs(tonumber(change)) > math.abs(tonumber(call('HGET', base .. 'drains', cluster) or 0)) then
      call('HSET', base .. 'drains', cluster, change)
      news = true
    end
  end
  if news then dispatch() end
  local fleet = call('HGETALL', base .. 'drains')
  table.insert(fleet, 1, whole(call('ZCARD', base .. 'replicas')))
  return fleet
end

function steps.find()
  local key = call('GET', base .. 'id:' .. args.id) or args.id
  return reply(key, load(key))
end

function steps.place()
  local e = load(args.key)
  if not e then return { 0, 0 } end
  return { e.state == 'waiting' and call('ZRANK', line_key(e.lane, e.user), e.key) or 0, running_for(e.user) }
end

function steps.load()
  local held = call('HMGET', base .. 'held', 'queries', 'bytes')
  local counts = { tonumber(held[1] or 0), tonumber(held[2] or 0) }
  for i, cluster in ipairs(args.clusters) do counts[i + 2] = call('SCARD', base .. 'cluster:' .. cluster) end
  return counts
end

local result = steps[ARGV[1]]()
flush()
return result
