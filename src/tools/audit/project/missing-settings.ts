/** Finds the Java applications whose Redis address, or whose way to Redis, is in none of the audited files. */
import { type SourceFile, spanOfText } from '../files/source-file.js';
import { isListedLibrary } from '../libraries.js';
import type { Gap, Operation } from '../model.js';
import { BOOT_APPLICATION, startsSpringBoot } from './java-build.js';
import type { Project } from './project.js';
import { type Properties, readConfiguration } from './properties.js';
import { isProduction } from './spring-profiles.js';

const ADDRESS =
  /^spring\.(data\.)?redis\.(host|url|(cluster|sentinel|masterreplica)\.nodes|redisson\.(config|file))$|^\w+servers?config\./;
const REDISSON_ADDRESS = /^\w+servers?config\./;
const LOADS_CONFIG = /\bConfig\.from(YAML|JSON)\(/;
/** The package, and its start up to the word that tells. Some classes can send nothing. */
const REDIS_IMPORT =
  /^import (((?:[a-z]\w*\.)+?(?:redis\d?|valkey)|glide\.api)(?:\.[a-z]\w*)*)\.(?!\w*(Serializer|Codec|Exception);)[A-Z*]/gm;
/** By the start of a property's name, or of what `spring.config.import` lists. */
const REMOTE: readonly (readonly [RegExp, string])[] = [
  [/^spring\.cloud\.nacos\.config\.|\bnacos:/, 'Nacos'],
  [/^spring\.cloud\.config\.|\bconfigserver:/, 'a config server'],
  [/^spring\.cloud\.consul\.config\.|\bconsul:/, 'Consul'],
  [/^apollo\.|\bapollo:/, 'Apollo'],
];

function hasAddress(properties: Properties): boolean {
  return [...properties.values()].some(({ name, value }) => value !== '' && ADDRESS.test(name));
}

function remoteIn(files: readonly SourceFile[]): string | undefined {
  const signs = files
    .flatMap((file) => readConfiguration(file).documents)
    .flatMap((document) => [...document.keys(), document.get('spring.config.import')?.value ?? '']);
  return REMOTE.find(([pattern]) => signs.some((sign) => pattern.test(sign)))?.[1];
}

/** The first import of each package for Redis that is neither a known library's nor among the audited files. */
function unreadPackages(files: readonly SourceFile[], { java }: Project): Gap[] {
  // Its dependency is named already.
  const settled = new Set(java.unread().map(({ place }) => java.rootOf(place.file)));
  const sources = files.filter((file) => file.kind === 'java' && /redis|valkey|glide/i.test(file.text));
  const named = new Set(sources.map(({ text }) => /^package ([\w.]+)/m.exec(text)?.[1]));
  return sources.flatMap((file) =>
    [...file.text.matchAll(REDIS_IMPORT)].flatMap(([line, whole = '', name = '']): Gap | Gap[] => {
      const isKnown = whole.startsWith('org.springframework.') || isListedLibrary(whole);
      if (isKnown || named.has(whole) || named.has(name) || settled.has(java.rootOf(file))) return [];
      named.add(name);
      return { kind: 'dependency', name, place: spanOfText(file, line) };
    }),
  );
}

/** Where Redisson is given a configuration of its own, and no audited file has one. */
function unreadRedissonFiles(files: readonly SourceFile[], project: Project): Gap[] {
  const documents = project.applications.flatMap((each) => each.documents);
  if (documents.some((document) => [...document.keys()].some((name) => REDISSON_ADDRESS.test(name)))) return [];
  const places = [
    ...documents.flatMap((document) => document.get('spring.redis.redisson.file')?.place ?? []),
    ...files.flatMap((file) => {
      const load = file.kind === 'java' && file.text.includes('org.redisson') && LOADS_CONFIG.exec(file.text);
      return load ? spanOfText(file, load[0]) : [];
    }),
  ];
  return places.map((place) => ({ kind: 'settings', name: 'is in none of the audited files', place }));
}

export function missingSettings(
  files: readonly SourceFile[],
  operations: readonly Operation[],
  project: Project,
): Gap[] {
  const { java } = project;
  const users = new Set(operations.flatMap(({ api, place }) => (api.startsWith('spring') ? place.file : [])));
  const roots = new Set(Array.from(users, (file) => java.rootOf(file)));
  const unset = files.flatMap((file): Gap | Gap[] => {
    if (!startsSpringBoot(file)) return [];
    if (!java.of(file).usesRedis || !roots.has(java.rootOf(file))) return [];
    // A factory of its own is judged where it is made.
    if (project.factsNear(file, 'connection-factory').some(({ place }) => java.sees(file, place.file))) return [];
    const views = project.applications.flatMap((each) =>
      java.sees(file, each.files[0] as SourceFile) ? each.views : [],
    );
    const production = views.filter(({ profile }) => isProduction(profile));
    if ((production.length > 0 ? production : views).some(({ properties }) => hasAddress(properties))) return [];
    const remote = remoteIn(files.filter((each) => each.kind === 'spring' && java.sees(file, each)));
    const name = remote ? `may come from ${remote}` : 'is in none of the audited files';
    return { kind: 'settings', name, place: spanOfText(file, BOOT_APPLICATION) };
  });
  return [...unset, ...unreadRedissonFiles(files, project), ...unreadPackages(files, project)];
}
