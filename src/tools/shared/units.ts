const BYTE_UNITS = ['B', 'KB', 'MB', 'GB', 'TB'];

/** `1,234,567`. */
export function formatCount(count: number): string {
  return Math.round(count).toLocaleString('en-US');
}

/** Three digits, or all that stand before the point. */
function rounded(amount: number): string {
  return amount >= 100 ? formatCount(amount) : String(Number(amount.toPrecision(3)));
}

/** `512 B`, `1.25 MB`. A KB is 1,024 bytes, as in the server's own figures. */
export function formatBytes(bytes: number): string {
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${rounded(bytes / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

/** A part of a whole: `33.3%`. Of nothing, it is 0%. */
export function formatShare(part: number, whole: number): string {
  return `${(whole > 0 ? (part / whole) * 100 : 0).toFixed(1)}%`;
}

/** `0.25 ms`, `1.5 s`, `12 min`. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds < 1000) return `${rounded(milliseconds)} ms`;
  return milliseconds < 120_000 ? `${rounded(milliseconds / 1000)} s` : `${rounded(milliseconds / 60_000)} min`;
}
