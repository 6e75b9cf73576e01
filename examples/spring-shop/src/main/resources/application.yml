spring:
  data:
    redis:
      database: ${REDIS_DB:2}
      sentinel:
        master: shop
        nodes: 127.0.0.1:26379
