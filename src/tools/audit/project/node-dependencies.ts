/** Names the npm packages that use Redis for an application, and that the audit knows nothing of. */
import { fileNameOf, type SourceFile, spanOfText } from '../files/source-file.js';
import type { Gap } from '../model.js';
import { parseJson } from './json.js';

const NAMES_REDIS = /redis(?!tribut|cover|play|patch)|valkey|redlock|resque|rsmq/;
/** Packages that keep their data in Redis, although their names do not say so. */
const BUILT_ON_REDIS =
  /^(@vercel\/kv|@upstash\/(ratelimit|lock)|@(midwayjs|nestjs-modules|adonisjs|rlanz|adonis\w*|anchan828|tsed)\/(nest-)?bull(mq|-queue)?|(egg|moleculer|nest|adonis|fastify)-bull(mq)?\w*|groupmq|glide-mq|nohm|tedis|cachegoose|recachegoose|speedgoose|rolling-rate-limiter|resumable-stream|@tsed\/cache|@queuedash\/api)$/;
/** Types, stand-ins for tests, tracing, and parts of a client. */
const SENDS_NOTHING =
  /^@(types|opentelemetry|testcontainers|aws-sdk|aws-cdk|azure\/arm|google-cloud|pulumi)[/-]|^@(node-)?redis\/|mock|fake|memory-server|instrumentation|^redis-(parser|errors|commands|info|url|server)$|^hiredis$|^parse-|^@ioredis\//;

export function sendsNothing(name: string): boolean {
  return SENDS_NOTHING.test(name);
}

interface Manifest {
  readonly name?: string;
  readonly dependencies?: Record<string, unknown>;
  readonly optionalDependencies?: Record<string, unknown>;
}

/** `isCovered` says whether a package is known, or has been named for another reason. */
export function unknownPackages(buildFiles: readonly SourceFile[], isCovered: (name: string) => boolean): Gap[] {
  const manifests = buildFiles
    .filter(({ path }) => fileNameOf(path) === 'package.json')
    .map((file) => ({ file, ...parseJson<Manifest>(file) }));
  const own = new Set(manifests.map(({ name }) => name));
  return manifests.flatMap(({ file, dependencies, optionalDependencies }) =>
    Object.keys({ ...dependencies, ...optionalDependencies })
      .filter((name) => NAMES_REDIS.test(name) || BUILT_ON_REDIS.test(name))
      .filter((name) => !sendsNothing(name) && !own.has(name) && !isCovered(name))
      .map((name) => ({ kind: 'dependency', name, place: spanOfText(file, `"${name}"`) })),
  );
}

/** A framework's own support for Redis, which its settings or a module of its own switch on. */
const SWITCHED_ON =
  /^(?![ \t]*(?:\/?\*|\/\/)).{0,200}?(?:\b(?:driver|adapter|cacher|transporter|engine|store|broker)['"]?\s*:\s*['"](?:io)?redis\b|from ['"](?:unstorage|@[\w-]+\/[\w-]+)\/[\w/-]*redis['"]|\{[^{}]*\b(?:redis|RedisClient)\b[^{}]*\} from ['"]bun['"])/im;

/** For an application in which no client was found. */
export function frameworkClients(sources: readonly SourceFile[]): Gap[] {
  return sources.flatMap((file) => {
    const line = file.kind !== 'java' && /redis/i.test(file.text) && SWITCHED_ON.exec(file.text)?.[0];
    return line ? { kind: 'dependency', name: "the framework's Redis client", place: spanOfText(file, line) } : [];
  });
}
