package com.example.shop;

import java.util.List;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.core.RedisOperations;
import org.springframework.data.redis.core.SessionCallback;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.data.redis.core.script.RedisScript;
import org.springframework.stereotype.Service;

@Service
class OrderService {
  private static final RedisScript<Long> BUY = RedisScript.of(new ClassPathResource("lua/buy.lua"), Long.class);

  private final StringRedisTemplate redis;
  private final Store store;

  OrderService(StringRedisTemplate redis, Store store) {
    this.redis = redis;
    this.store = store;
  }

  boolean buy(long sku, long orderId, int quantity) {
    return redis.execute(BUY, List.of(Keys.STOCK + sku), "" + sku, "" + orderId, "" + quantity) == 1;
  }

  void cancel(long sku, long orderId, int quantity) {
    redis.execute(new SessionCallback<List<Object>>() {
      @Override
      @SuppressWarnings({"unchecked", "rawtypes"})
      public List<Object> execute(RedisOperations operations) {
        operations.multi();
        operations.delete(Keys.order(sku, orderId));
        operations.opsForValue().increment(Keys.STOCK + sku, quantity);
        return operations.exec();
      }
    });
  }

  List<String> stockOf(List<Long> skus) {
    return store.getAll(skus.stream().map(sku -> Keys.STOCK + sku).toList());
  }

  void archive(long sku, long orderId) {
    store.move(Keys.order(sku, orderId), "archive:" + orderId);
  }

  /** This one is right: both keys have the user as their hash tag. */
  void saveForLater(long userId) {
    store.move(Keys.cart(userId), Keys.savedCart(userId));
  }

  int countOrders() {
    return redis.keys("order:*").size();
  }
}
