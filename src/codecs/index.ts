export type { Codec } from './codec.js';
export { type JsonOptions, json } from './json.js';
export { bytes, number, text } from './scalars.js';
