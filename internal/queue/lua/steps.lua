-- The methods of Store, which documents them: the twin of memory.go and memory_end.go.
-- ARGV is the step's name, its arguments as JSON, then About, Rest and Request.

-- How long a query's payloads and the spare copy of its tombstone outlast it.
local AFTERLIFE_MS = 60 * 1000

local steps = {}

local function after(microseconds) return whole(now + microseconds) end
local function check_after(key, microseconds) call('ZADD', base .. 'checks', after(microseconds), key) end

local function ended_entry(key)
  local text = tombstone(key)
  return text and cjson.decode(text)
end

local function forget(e)
  withdraw(e)
  discharge(e)
  call('ZREM', base .. 'leases', e.key)
  if e.query_id then call('ZREM', base .. 'checks', e.key) end
  call('HDEL', base .. 'entries', e.key)
  loaded[e.key] = false
end

local function keep_ms(e) return whole(tonumber(e.keep) / 1e6) end

-- mark_read notes that an ended query's client needs no more of it.
local function mark_read(ended)
  if not (ended.progress and ended.progress.unread) then return end
  ended.progress.unread = nil
  count_unread(ended)
  call('SET', base .. 'ended:' .. ended.key, cjson.encode(ended), 'PX', keep_ms(ended))
end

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
  hold_request(e, from)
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
  return reply(key, seated and 'request')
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
    if s.replaces then occupy(e) end
  end
  return reply(s.key)
end

function steps.start()
  local e = load(args.lease.key)
  if e and e.state == 'submitted' and e.query_id == args.query_id and not e.cause then
    e.state, e.started = 'running', args.lease.polled
    renew(e, args.lease)
    occupy(e)
    check_after(e.key, QUIET_AFTER)
  end
  return reply(args.lease.key)
end

function steps.doom()
  local d = args.doom
  local e = load(d.key)
  local ended = not e and not d.silent_since and ended_entry(d.key)
  if ended then mark_read(ended) end
  if e and not (d.before and PROGRESS[e.state] >= PROGRESS[d.before])
      and not (d.silent_since and tonumber(e.polled) > tonumber(d.silent_since)) then
    e.cause, e.acknowledged = e.cause or d.cause, e.acknowledged or d.acknowledged
    set_deadline(e, after(REAPER_LEASE))
  end
  return reply(d.key)
end

-- finish turns a live query, or else the entry that came with the call, into its tombstone.
local function finish(ending)
  local key, from = ending.key, args.entry
  local e = load(key)
  if not e then
    e = add(blank(from))
    e.cluster = from.cluster
  end
  forget(e)
  if from and (from.query_id or '') > (e.query_id or '') then -- its submission was missed
    e.id, e.query_id, e.site, e.next, e.accepted = from.id, from.query_id, from.site, from.next, from.accepted
    e.cluster, e.ran = from.cluster, from.ran
  end
  e.ran = e.ran or e.state == 'running'
  e.state, e.ended_by, e.report, e.unconfirmed = 'ended', ending.token, ending.report, ending.unconfirmed
  if ending.unread or (e.progress and e.progress.unread) then
    e.progress = e.progress or {}
    e.progress.unread = ending.unread
    count_unread(e)
  end

  -- A replica that missed this end would record it again if the last page came during an outage.
  if ending.unread then wake(key) end

  local text, payloads = cjson.encode(e), base .. 'query:' .. key
  call('SET', base .. 'ended:' .. key, text, 'PX', keep_ms(e))
  if e.query_id then call('SET', base .. 'id:' .. e.query_id, key, 'PX', keep_ms(e)) end
  if e.unconfirmed then call_both('ZADD', 'checks', after(ASK_EVERY), key) end
  if ending.owe then call_both('ZADD', 'owed', after(OWED_LEASE), key) end
  call('HSET', payloads, 'ended', text)
  call('PEXPIRE', payloads, ending.owe and SPARE_MS or AFTERLIFE_MS)
  local fields = with_payload(key, text, 'rest')
  if args.max_history > 0 and fields[2] and fields[2] ~= '' then
    call('LPUSH', base .. 'history', text .. '\n' .. fields[2])
    call('LTRIM', base .. 'history', 0, args.max_history - 1)
  end
  dispatch()
  return fields
end

-- lacks_description marks such an entry partial, which asks the replica that took its POST for it.
local function lacks_description(e)
  if call('HEXISTS', base .. 'query:' .. e.key, 'about') == 1 then return false end
  e.partial = true
  save(e)
  return true
end

steps['end'] = function()
  local ending = args['end']
  local key = ending.key
  local e = load(key)
  if ending.forget then
    if e and e.state == 'admitted' and not e.lane then
      forget(e)
      call('PEXPIRE', base .. 'query:' .. key, 0)
      dispatch()
    end
    return reply(key)
  end
  if e and e.partial and ending.whole then return reply(key) end
  if e and ending.patient and lacks_description(e) then return reply(key) end
  local ended = not e and ended_entry(key)
  if ended and ended.ended_by == ending.token then return reply(key, 'rest') end
  if ended and not ending.unread then mark_read(ended) end
  if ended or not (e or args.entry) then return reply(key) end
  return finish(ending)
end

function steps.logged()
  for _, key in ipairs(args.written) do
    if call_both('ZREM', 'owed', key) == 1 then
      call('HDEL', base .. 'query:' .. key, 'about', 'rest')
      call('PEXPIRE', base .. 'query:' .. key, AFTERLIFE_MS)
    end
  end
  for _, key in ipairs(args.pending) do call_both('ZADD', 'owed', 'XX', after(OWED_LEASE), key) end
  return {}
end

function steps.find()
  local key = call('GET', base .. 'id:' .. args.id) or args.id
  return reply(key, load(key) and 'rest')
end

function steps.place()
  local e = load(args.key)
  if not e then return { 0, 0 } end
  return { e.state == 'waiting' and call('ZRANK', line_key(e.lane, e.user), e.key) or 0, running_for(e.user) }
end

function steps.load()
  local held = call('HMGET', base .. 'held', 'queries', 'bytes')
  local counts = { tonumber(held[1] or 0), tonumber(held[2] or 0) }
  local function unread(index) return call('ZCOUNT', base .. index, '(' .. args.now, '+inf') end
  for i, cluster in ipairs(args.clusters) do
    counts[2 * i + 1] = call('SCARD', base .. 'cluster:' .. cluster)
    counts[2 * i + 2] = math.max(unread('unread:' .. cluster), unread('spare:unread:' .. cluster))
  end
  return counts
end
