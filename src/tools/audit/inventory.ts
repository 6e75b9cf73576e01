/** What the code does right as well as wrong, for `check`, which compares it with traffic and data. */
import { lineOf, type Span } from './files/source-file.js';
import { type Fact, type FactKind, type Operation, patternText, siteOf } from './model.js';
import type { Driver, Project } from './project/project.js';
import { adaptsByDefault } from './rules/setup.js';
import type { ConfigEvidence } from './rules/spring-config.js';

export interface CallSite extends Pick<Operation, 'kind' | 'command'> {
  readonly file: string;
  readonly line: number;
  readonly driver: Driver;
  /** How its keys are written, in a release that has a template with JDK-serialized keys. */
  readonly serializer: 'text' | 'jdk' | 'unknown';
  /** With `*` for each part that is known only at run time. */
  readonly keys: readonly string[];
}

export interface Inventory {
  readonly calls: readonly CallSite[];
  /** The same for caches, sessions and Redisson's locks and queues, whose commands a library sends. */
  readonly libraryKeys: readonly Pick<CallSite, 'file' | 'line' | 'keys'>[];
  /** The text of each Lua script. */
  readonly scripts: readonly string[];
  /** What clients and caches put before their keys. */
  readonly prefixes: readonly string[];
  /** Whose topology refresh is both periodic and adaptive, at least once. */
  readonly refreshes: { readonly lettuce: boolean; readonly ioredis: boolean };
  readonly hasRedisson: boolean;
  readonly boundedPool: boolean;
  /** Spring gives each of Lettuce's commands a pooled connection, and not the shared one. */
  readonly unsharedConnections: boolean;
  readonly listensToEvents: boolean;
  /** The subscriptions to keyspace events, also those on chosen nodes. A listener's class has its name for a channel. */
  readonly listeners: readonly (Pick<CallSite, 'file' | 'line'> & { readonly channel: string })[];
}

export function inventoryOf(
  operations: readonly Operation[],
  facts: readonly Fact[],
  project: Project,
  config: ConfigEvidence,
  starts: readonly { readonly start: string; readonly place: Span }[],
  scripts: readonly string[],
): Inventory {
  const ofKind = (...kinds: FactKind[]): Fact[] => facts.filter(({ kind }) => kinds.includes(kind));
  const refreshing = ofKind('periodic-refresh').filter(
    ({ place: { file } }) => project.factsNear(file, 'adaptive-refresh').length > 0 || adaptsByDefault(project, file),
  );
  const allSerialize = ofKind('plain-keys').length === 0 && ofKind('template').length <= ofKind('jdk-keys').length;
  const serializerOf = ({ api, template }: Operation): CallSite['serializer'] => {
    if (template === 'strings' || !api.startsWith('spring')) return 'text';
    return (template === 'objects' || template === 'new-plain') && allSerialize ? 'jdk' : 'unknown';
  };
  return {
    calls: operations.map((operation) => ({
      file: operation.place.file.name,
      line: lineOf(operation.place),
      kind: operation.kind,
      command: operation.command,
      driver: project.driverOf(operation.api, siteOf(operation).file),
      serializer: serializerOf(operation),
      keys: operation.keys.flatMap(({ forms }) =>
        forms.map((form) => patternText(form, () => '*') + (operation.kind === 'queue' ? ':*' : '')),
      ),
    })),
    libraryKeys: [...starts.map(({ start, place }) => ({ place, detail: `${start}*` })), ...ofKind('object-name')].map(
      ({ place, detail = '*' }) => ({ file: place.file.name, line: lineOf(place), keys: [detail] }),
    ),
    scripts,
    prefixes: ofKind('key-prefix', 'cache-prefix').flatMap(({ detail }) => detail || []),
    refreshes: {
      lettuce: config.refreshes || refreshing.some(({ place }) => place.file.kind === 'java'),
      ioredis: refreshing.some(({ api }) => api === 'ioredis'),
    },
    hasRedisson: [...operations, ...facts].some(({ api }) => api === 'redisson'),
    boundedPool: config.pools || ofKind('bounded-wait').length > 0,
    unsharedConnections: ofKind('unshared-connections').length > 0,
    listensToEvents: ofKind('keyspace-events').length > 0,
    listeners: ofKind('keyspace-events', 'node-events').map(({ place, detail = '' }) => ({
      file: place.file.name,
      line: lineOf(place),
      channel: detail,
    })),
  };
}
