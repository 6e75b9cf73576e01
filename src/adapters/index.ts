export { connectRedisClient, type SessionClient } from './connect-redis.js';
export { KeyvStore } from './keyv.js';
export { rateLimitRedisOptions } from './rate-limit-redis.js';
export { rateLimiterFlexibleOptions } from './rate-limiter-flexible.js';
