package com.example.shop;

final class Keys {
  static final String STOCK = "stock:";
  private static final String ORDER = "order:%d:%d";

  private Keys() {}

  static String order(long sku, long orderId) {
    return String.format(ORDER, sku, orderId);
  }

  static String cart(long userId) {
    return "cart:{" + userId + "}";
  }

  static String savedCart(long userId) {
    return "saved:{" + userId + "}";
  }
}
