-- Who runs: the twin of scheduler.go, which explains the rules.

local FRONT = 2 ^ 52 -- taken off the arrival of a query that goes first
local LAST_RESORT = 1e12

local function has_room(used, limit) return limit == 0 or used < limit end
local function line_key(lane, user) return base .. 'line:' .. lane .. ' ' .. user end
local function running_for(user) return call('SCARD', base .. 'user:' .. user) end
local function anyone_waits() return call('EXISTS', base .. 'limits') == 1 end

local function stamp()
  local latest = whole(math.max(now, tonumber(call('HGET', base .. 'held', 'latest') or 0) + 1))
  call('HSET', base .. 'held', 'latest', latest)
  return latest
end

local function first(key)
  local top = call('ZRANGE', key, 0, 0, 'WITHSCORES')
  return top[1], tonumber(top[2])
end

local function rank(user)
  local limits = call('HGET', base .. 'limits', user)
  if not limits then return end
  local max_running, weight = string.match(limits, '(%d+) (%d+)')
  local running, ranks_key = running_for(user), base .. 'ranks:' .. user
  local served = tonumber(call('HGET', base .. 'served', user) or 0)
  local ranks = call('HGETALL', ranks_key)
  for i = 1, #ranks, 2 do
    local lane = ranks[i]
    call('ZREM', base .. 'ready:' .. lane, ranks[i + 1])
    local head, order = first(line_key(lane, user))
    if not head then
      call('HDEL', ranks_key, lane)
    elseif has_room(running, tonumber(max_running)) then
      local member = string.format('%016.0f ', math.max(order % FRONT, served)) .. user
      call('ZADD', base .. 'ready:' .. lane, running / tonumber(weight), member)
      call('HSET', ranks_key, lane, member)
    end
  end
  if call('EXISTS', ranks_key) == 0 then
    call('HDEL', base .. 'limits', user)
    call('HDEL', base .. 'served', user)
  end
end

local function limits_of(demand) return whole(demand.max_running) .. ' ' .. whole(demand.weight) end

-- learn takes over the caller's view of its lane and user, and reports whether it was news.
local function learn(user)
  local news = call('HGET', base .. 'lanes', args.demand.lane) ~= args.lane
  if news then call('HSET', base .. 'lanes', args.demand.lane, args.lane) end
  local known, limits = call('HGET', base .. 'limits', user), limits_of(args.demand)
  if known and known ~= limits then
    call('HSET', base .. 'limits', user, limits)
    rank(user)
    news = true
  end
  return news
end

local function withdraw(e)
  if e.state == 'waiting' then call('ZREM', line_key(e.lane, e.user), e.key) end
  if e.slot then
    e.slot = nil
    call('SREM', base .. 'user:' .. e.user, e.key)
    call('SREM', base .. 'cluster:' .. e.cluster, e.key)
    if e.query_id and call('HEXISTS', base .. 'limits', e.user) == 1 then call('HSET', base .. 'served', e.user, stamp()) end
  end
  if e.size then call('ZREM', base .. 'grants', e.key) end
  rank(e.user)
  save(e)
end

local function place_of(e) return whole(tonumber(e.joined or e.arrived) - (e.priority and FRONT or 0)) end

local function enqueue(e)
  withdraw(e)
  e.state, e.cluster = 'waiting', nil
  call('ZADD', line_key(e.lane, e.user), place_of(e), e.key)
  call('HSETNX', base .. 'ranks:' .. e.user, e.lane, '')
  call('HSET', base .. 'limits', e.user, limits_of(args.demand))
  learn(e.user)
  rank(e.user)
end

local function park(e)
  withdraw(e)
  e.state, e.cluster = 'parked', nil
end

local function occupy(e)
  if e.slot or e.priority == 'bypass' or (e.progress and e.progress.ended) then return end
  e.slot = true
  call('SADD', base .. 'user:' .. e.user, e.key)
  call('SADD', base .. 'cluster:' .. e.cluster, e.key)
  rank(e.user)
  save(e)
end

local function is_drained(cluster) return tonumber(call('HGET', base .. 'drains', cluster) or 0) > 0 end

local function pick(demand, current, bypass)
  local best, best_score
  for _, c in ipairs(demand.clusters or {}) do
    local running = call('SCARD', base .. 'cluster:' .. c.name)
    if (bypass or has_room(running, c.max_running)) and (demand.pinned or not is_drained(c.name)) then
      local score = 0
      if c.avoid then
        score = LAST_RESORT
      elseif c.name == current then
        return current
      elseif demand.by_load then
        score = running / c.weight
      end
      if not best or score < best_score then best, best_score = c.name, score end
    end
  end
  return best
end

-- best_seat returns the cluster for a query that holds no slot, if there is room.
local function best_seat(e, current)
  local bypass = e.priority == 'bypass'
  if bypass or has_room(running_for(e.user), args.demand.max_running) then
    return pick(args.demand, current, bypass)
  end
end

local function seat(e)
  local current = e.state == 'admitted' and e.cluster
  withdraw(e)
  e.state, e.cluster = 'admitted', best_seat(e, current)
  if e.cluster then occupy(e) end
  return e.cluster ~= nil
end

-- next_in_line returns the query to grant a slot to, and its cluster. If it
-- meets an index that is out of date, it mends that and returns true instead.
local function next_in_line(lanes)
  local open, user, share, longest = {}, nil, nil, nil
  for i = 1, #lanes, 2 do
    local lane = lanes[i]
    local member, score = first(base .. 'ready:' .. lane)
    local cluster = member and pick(cjson.decode(lanes[i + 1]))
    if cluster then
      local since, name = tonumber(string.sub(member, 1, 16)), string.sub(member, 18)
      if call('HGET', base .. 'ranks:' .. name, lane) ~= member or call('HEXISTS', base .. 'limits', name) == 0 then
        call('ZREM', base .. 'ready:' .. lane, member)
        return true
      end
      open[lane] = cluster
      if not user or score < share or (score == share and since < longest) then user, share, longest = name, score, since end
    end
  end
  if not user then return end

  local key, order, from
  for lane in pairs(open) do
    local head, score = first(line_key(lane, user))
    if head and (not key or score < order) then key, order, from = head, score, lane end
  end
  local e = key and load(key)
  if e and e.state == 'waiting' and e.lane == from then return e, open[from] end
  if key then call('ZREM', line_key(from, user), key) end
  rank(user)
  return true
end

-- dispatch leaves what is beyond a batch to the next step, or to the sweep.
local function dispatch()
  if not anyone_waits() then return end
  local lanes = call('HGETALL', base .. 'lanes')
  for _ = 1, BATCH do
    local e, cluster = next_in_line(lanes)
    if not e then return end
    if cluster then
      park(e)
      local deadline = tonumber(e.polled) + math.floor(tonumber(e.patience) / 1000)
      if deadline > now then
        e.state, e.cluster = 'granted', cluster
        occupy(e)
        call('ZADD', base .. 'grants', whole(deadline), e.key)
        wake(e.key)
      end
    end
  end
end
