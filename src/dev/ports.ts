import { randomInt } from 'node:crypto';
import { createServer, type Server } from 'node:net';
import { SlotwiseError } from '../base/errors.js';

/** A cluster node talks to the others on its port plus this. */
export const BUS_OFFSET = 10_000;

// The ports, their bus ports and their claims lie in separate ranges, all below those of outgoing connections.
const FIRST_PORT = 12_000;
const PORT_COUNT = 4000;
const CLAIM_OFFSET = 16_000;

/** Undefined if the port is taken. */
function listen(host: string, port: number): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.on('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EADDRINUSE' ? resolve(undefined) : reject(error),
    );
    server.listen({ host, port, exclusive: true }, () => resolve(server));
  });
}

async function isFree(host: string, port: number): Promise<boolean> {
  const server = await listen(host, port);
  if (server) await new Promise((resolve) => server.close(resolve));
  return server !== undefined;
}

/**
 * Finds a port that is free, as is its bus port. Until `release`, a listener on a third port tells other processes
 * that it is reserved, which covers the time before the server starts and while it is stopped.
 */
export async function claimPort(host: string): Promise<{ port: number; release(): void }> {
  const start = randomInt(PORT_COUNT);
  for (let i = 0; i < PORT_COUNT; i++) {
    const port = FIRST_PORT + ((start + i) % PORT_COUNT);
    const claim = await listen('127.0.0.1', port + CLAIM_OFFSET);
    if (!claim) continue;
    let free = false;
    try {
      free = (await isFree(host, port)) && (await isFree(host, port + BUS_OFFSET));
    } finally {
      if (!free) claim.close();
    }
    if (free) return { port, release: () => claim.close() };
  }
  throw new SlotwiseError(
    `No port from ${FIRST_PORT} to ${FIRST_PORT + PORT_COUNT - 1} is free.`,
    'PORT_IN_USE',
    'not-run',
  );
}
