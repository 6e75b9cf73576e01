/** A replica, as its primary's INFO replication lists it. */
export interface AttachedReplica {
  readonly host: string;
  readonly port: number;
  /** False until it has loaded the primary's data. */
  readonly isOnline: boolean;
  /** As far as it has confirmed. */
  readonly offset: number;
}

export function replicasIn(info: string): AttachedReplica[] {
  const lines = info.matchAll(/\bip=([^,]+),port=(\d+),state=(\w+),offset=(\d+)/g);
  return Array.from(lines, ([, host = '', port, state, offset]) => ({
    host,
    port: Number(port),
    isOnline: state === 'online',
    offset: Number(offset),
  }));
}
