package com.example.shop;

import java.util.List;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.stereotype.Component;

@Component
class Store {
  private final StringRedisTemplate redis;

  Store(StringRedisTemplate redis) {
    this.redis = redis;
  }

  List<String> getAll(List<String> keys) {
    return redis.opsForValue().multiGet(keys);
  }

  void move(String from, String to) {
    redis.rename(from, to);
  }
}
