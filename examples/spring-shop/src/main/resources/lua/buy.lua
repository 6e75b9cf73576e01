-- KEYS[1]: the stock. ARGV: sku, order id, quantity.
if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[3]) then
  return 0
end
redis.call('DECRBY', KEYS[1], ARGV[3])
redis.call('HSET', 'order:' .. ARGV[1] .. ':' .. ARGV[2], 'quantity', ARGV[3])
return 1
