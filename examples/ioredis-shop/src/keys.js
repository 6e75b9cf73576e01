// Fine on one server. On a cluster, a product's keys are in different slots.
export const keys = {
  stock: (sku) => `stock:${sku}`,
  order: (sku, orderId) => `order:${sku}:${orderId}`,
  sold: (sku) => `sold:${sku}`,
};
