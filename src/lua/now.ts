/** Lua that sets `now` to the server's time in whole milliseconds. */
export const NOW = "local time = redis.call('TIME') local now = time[1] * 1000 + math.floor(time[2] / 1000)";
