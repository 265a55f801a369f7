-- The job that viewtally does, as one Redis script: drop a repeat within
-- 5 seconds, count the view and the viewer, rank the video, keep the event.
local video, viewer = ARGV[1], ARGV[2]
local repeated = redis.call("SET", "seen:" .. video .. ":" .. viewer, "", "PX", "5000", "GET")
if not repeated then
  redis.call("INCR", "views:" .. video)
  redis.call("PFADD", "viewers:" .. video, viewer)
  redis.call("ZINCRBY", "trending", "1", video)
end
redis.call("XADD", "events", "*", "video", video, "viewer", viewer, "verdict", repeated and "duplicate" or "counted")
return 1
