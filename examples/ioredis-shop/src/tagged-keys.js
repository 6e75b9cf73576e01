// The names after the move: the product's id is the hash tag, so its keys share a slot.
export const keys = {
  stock: (sku) => `stock:{${sku}}`,
  order: (sku, orderId) => `order:{${sku}}:${orderId}`,
  sold: (sku) => `sold:{${sku}}`,
};
