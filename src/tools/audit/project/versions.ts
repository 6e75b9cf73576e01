/** Compares the versions of libraries, in Java and in Node. */

export interface Range {
  readonly since?: string;
  readonly before?: string;
}

export function compareVersions(a: string, b: string): number {
  return a.localeCompare(b, 'en', { numeric: true });
}

function isKnown(version: string | undefined): version is string {
  return /^\d/.test(version ?? '');
}

/** False for a version that is not known. */
export function isWithin(version: string | undefined, { since, before }: Range): boolean {
  if (!isKnown(version)) return false;
  const reaches = (bound: string): boolean => compareVersions(version, bound) >= 0;
  return (!since || reaches(since)) && !(before && reaches(before));
}

/** Whether a version is at least `major.minor`. Undefined if it is not known. */
export function isAtLeast(version: string | undefined, major: number, minor = 0): boolean | undefined {
  return isKnown(version) ? isWithin(version, { since: minor ? `${major}.${minor}` : `${major}` }) : undefined;
}
