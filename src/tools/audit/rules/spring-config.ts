/** The rules for Spring Boot's Redis properties. */

import { type SourceFile, type Span, spanOfText, textOf, whereIs } from '../files/source-file.js';
import type { Operation } from '../model.js';
import { type Circumstances, holds, setupOf } from '../project/java-facts.js';
import type { Project } from '../project/project.js';
import { canonicalName, type Properties, type Property } from '../project/properties.js';
import {
  isDevelopment,
  isProduction,
  type ProfileView,
  resolved,
  type SpringApplication,
} from '../project/spring-profiles.js';
import { isAtLeast } from '../project/versions.js';
import { adviceText, by, conditionsOf, must, way, withGoals } from './advice.js';
import { toCluster } from './client-fixes.js';
import { aside, error, type Issue, type Problem, warning } from './problem.js';
import {
  adaptsByDefault,
  databaseProblem,
  endlessWait,
  outdatedLettuce,
  replicaReads,
  UNDER_TIMEOUT,
  withoutPool,
} from './setup.js';

const [OLD, NEW] = ['spring.redis.', 'spring.data.redis.'];
/** Properties that keep their prefix in every version. */
const UNMOVED = /^spring\.redis\.redisson\.|^spring\.data\.redis\.repositories\./;

/** It takes the place of the client that Redisson's starter makes from the properties. */
const REDISSON_BEAN = /@Bean\b[^;{]{0,200}\bRedisson(Client)?\s+\w+\(/;

/** As applications copy Redisson's own sections into properties of theirs, which a customizer then reads. */
const OWN_SINGLE_SERVER = /^(?!spring\.).+\.singleserverconfig\./;
/** The application's own settings, which its code hands to a client. */
const OWN_DATABASE = /(redis|jedis)\w*\.(.*\.)?(database|db)(index|num|number)?$/;
/** It runs in every profile, and `useClusterServers()` throws in one that is set up for one server. */
const CUSTOMIZER =
  'a RedissonAutoConfigurationCustomizer bean: config -> { if (config.isClusterConfig()) config.useClusterServers().setReadMode(ReadMode.MASTER); }';
/** The same, in a form that needs no imports. */
const CUSTOMIZER_BEAN = `@org.springframework.context.annotation.Bean
org.redisson.spring.starter.RedissonAutoConfigurationCustomizer readFromPrimaries() {
  return config -> {
    if (config.isClusterConfig()) config.useClusterServers().setReadMode(org.redisson.config.ReadMode.MASTER);
  };
}`;

function hasCustomizers(build: Circumstances): boolean {
  return !holds({ redisson: { before: '3.13.2' } }, build);
}

/** What keeps the reads of Redisson's starter on the primaries. */
function readMode(build: Circumstances): string {
  return hasCustomizers(build)
    ? CUSTOMIZER
    : "a configuration of Redisson's own, with the same options and readMode: MASTER";
}

const GATES = ['spring.config.activate.on-profile', 'spring.profiles'];

/** What an application's configuration was seen to get right. */
export interface ConfigEvidence {
  refreshes: boolean;
  pools: boolean;
}

export function hasPoolLibrary(file: SourceFile, project: Project): boolean {
  const { artifacts } = project.java.of(file);
  return artifacts.has('commons-pool2') || artifacts.has('jedis');
}

function under(properties: Properties, prefix: string): Property[] {
  return [...properties.values()].filter(({ name }) => name.startsWith(prefix) && !UNMOVED.test(name));
}

/** Whether code reads a property, by a placeholder or into a field of a class that is bound to its section. */
function reads({ text }: SourceFile, name: string): boolean {
  const spelled = name.replaceAll('.', '\\.').replaceAll('-', '-?');
  const section = /@ConfigurationProperties\([^"()]*"([^"]+)/.exec(text)?.[1];
  const field = name.startsWith(`${section}.`) ? `|\\b${spelled.replace(/.*\./, '')}\\s*[;=,)]` : '';
  return new RegExp(`\\$\\{${spelled}[:}]${field}`, 'i').test(text);
}

class ApplicationRules {
  readonly issues: Issue[] = [];
  private readonly file: SourceFile;
  private readonly bootVersion: string | undefined;
  /** The prefix that this version of Boot reads; failing that, the one in use. */
  private readonly prefix: string;

  constructor(
    private readonly application: SpringApplication,
    private readonly project: Project,
    private readonly evidence: ConfigEvidence,
    /** The code opens pipelines or waits in commands, which is what takes connections of their own. */
    private readonly takesConnections: boolean,
    /** A command that waits, and so would fail under a short timeout. */
    private readonly wait: Span | undefined,
    private readonly usesTemplates: boolean,
    /** The source files that may read Spring's Redis properties themselves. */
    private readonly readers: readonly SourceFile[],
  ) {
    this.file = application.files[0] as SourceFile;
    this.bootVersion = project.java.of(this.file).bootVersion;
    const read = setupOf('prefix', 'spring-lettuce', { boot: this.bootVersion });
    const inUse = application.documents.some((document) => under(document, NEW).length > 0) ? NEW : OLD;
    this.prefix = read ? `${read}.` : inUse;
  }

  private report({ place }: Property, problem: Problem): void {
    // The same fault in the files of several environments is one.
    const cause =
      problem.cause ?? `${this.project.java.rootOf(place.file)} ${problem.message} ${adviceText(problem.fix)}`;
    this.issues.push({ ...problem, place, cause });
  }

  private readerOf(name: string): SourceFile | undefined {
    return this.readers.find((file) => reads(file, this.prefix + name));
  }

  /** For a fix that sets these properties. Code that reads one may take it as a number, where Spring takes `3s`. */
  private withReaders(problem: Problem, names: readonly string[]): Problem {
    const goals = names.flatMap((name) => {
      const reader = this.readerOf(name);
      return reader
        ? `${reader.name} reads ${this.prefix}${name} too, so the value and its form must suit that code.`
        : [];
    });
    return { ...problem, fix: withGoals(problem.fix, goals) };
  }

  /** `problem` with the properties that mend it, for the document that has `anchor`. */
  private mendedBy(problem: Problem, anchor: Property, values: Record<string, string>, bean?: string): Problem {
    const document = this.application.documents.find((each) => each.get(anchor.name)?.place === anchor.place);
    const [gate] = GATES.flatMap((name) => {
      const value = document?.get(canonicalName(name))?.value;
      return value === undefined ? [] : { name, value };
    });
    const { file } = anchor.place;
    const conditions = problem.fix.ways.flatMap(conditionsOf);
    const pastable = Object.entries(values).filter(([name]) => !this.readerOf(name));
    const settings = pastable.map(([name, value]) => ({
      name: this.prefix + name,
      value,
      file,
      gate,
      conditions,
      bean,
    }));
    return { ...this.withReaders(problem, Object.keys(values)), settings };
  }

  /** A property under either prefix, since a wrong prefix is a finding of its own. */
  private get(properties: Properties, name: string): Property | undefined {
    const found = [this.prefix, OLD, NEW].map((prefix) => properties.get(prefix + canonicalName(name))).find(Boolean);
    const value = found && resolved(found.value, properties);
    return found && value !== '' ? { ...found, value: value ?? found.value } : undefined;
  }

  private section(properties: Properties, name: string): Property[] {
    return [OLD, NEW]
      .flatMap((prefix) => under(properties, prefix + name))
      .filter(({ value }) => resolved(value, properties) !== '');
  }

  check(readByCode: (prefix: string) => boolean): void {
    const { documents, views } = this.application;
    for (const document of documents) this.checkDocument(document, readByCode);
    const configured = views.filter(({ properties }) => this.section(properties, '').length > 0);
    const clustered = configured.filter(({ properties }) => this.get(properties, 'cluster.nodes'));
    const production = configured.filter(({ profile }) => isProduction(profile));
    // Without a profile that is named for production, it runs with one of those that are not named for development.
    const onlyForDevelopment = clustered.every(({ profile }) => isDevelopment(profile));
    const others = onlyForDevelopment ? configured.filter(({ profile }) => !isDevelopment(profile)) : [];
    const deployed = production.length > 0 ? production : (clustered.length > 0 ? others : configured).slice(0, 1);
    const companion = clustered.find(({ profile }) => !isDevelopment(profile) && !isProduction(profile))?.profile;
    for (const view of new Set([...clustered, ...deployed])) this.checkView(view, clustered.length > 0, companion);
  }

  private checkDocument(document: Properties, readByCode: (prefix: string) => boolean): void {
    const context = new Map([...(this.application.views[0]?.properties ?? []), ...document]);
    for (const property of document.values()) {
      const { name } = property;
      const filled = resolved(property.value, context);
      const value = filled ?? '';
      const inRedisson = /^(singleserver|sentinelservers)config\./.test(name) ? name.replace(/.*\./, '') : undefined;
      const own = [OLD, NEW].find((prefix) => name.startsWith(prefix));
      const setting = OWN_DATABASE.test(name) ? 'database' : own ? name.slice(own.length) : inRedisson;
      const isSpring = inRedisson !== undefined || name === `${own}${setting}`;
      const number =
        setting === 'database'
          ? value.replace(/^(["'])(.*)\1$/, '$2')
          : setting === 'url'
            ? /\/\/[^/]*\/(\d+)/.exec(value)?.[1]
            : undefined;
      if (Number(number) > 0) this.report(property, databaseProblem(number, isSpring));
      if (setting === 'database' && isSpring && (filled === undefined || Number.isNaN(Number(number))))
        this.report(property, databaseProblem(undefined, true));
      if (
        /^(address|mastername)$/.test(inRedisson ?? '') ||
        (setting === 'redisson.config' && /(singleServer|sentinelServers)Config/.test(filled ?? property.value))
      ) {
        const message = 'Redisson is set up for one server and follows no redirects.';
        const fix = by(
          toCluster(
            'use clusterServersConfig in its place, with nodeAddresses and readMode: MASTER',
            'Redisson itself reads this section',
          ),
        );
        this.report(property, error('standalone-client', message, fix));
      }
    }
    this.checkReadMode(document);
    const other = this.prefix === NEW ? OLD : NEW;
    const [wrong] = under(document, other);
    if (!wrong || this.bootVersion === undefined || readByCode(other)) return;
    const isSpare = under(context, this.prefix).length > 0;
    const message = `Spring Boot ${this.bootVersion} reads ${this.prefix}* and silently ignores ${other}*${isSpare ? '' : ', so the application connects to localhost:6379'}.`;
    const fix = by(
      way(
        `move them under ${this.prefix.slice(0, -1)}`,
        [],
        'these values are meant to apply, and no library reads them where they are',
      ),
    );
    this.report(wrong, (isSpare ? warning : error)('property-prefix', message, fix));
  }

  /** Of Redisson's own configuration, in a file or as the text of a property. */
  private checkReadMode(document: Properties): void {
    const properties = [...document.values()];
    const cluster = properties.find(
      ({ name, value }) =>
        name.startsWith('clusterserversconfig.nodeaddresses') ||
        (name.endsWith('.redisson.config') && value.includes('clusterServersConfig')),
    );
    const isSet = document.has('clusterserversconfig.readmode') || /^[^#\n]*readMode/m.test(cluster?.value ?? '');
    if (cluster && !isSet && this.project.factsNear(this.file, 'read-mode').length === 0)
      this.report(cluster, replicaReads('set readMode: MASTER'));
  }

  /** Whether something other than these properties sets the client up, and is judged where that is. */
  private isSetUpElsewhere(properties: Properties): boolean {
    const { project, file } = this;
    // With a factory of its own, an application uses only the properties that its code reads.
    if (project.factsNear(file, 'connection-factory').length > 0) return true;
    const clients = project.factsNear(file, 'standalone-client').filter(({ hasAlternative }) => !hasAlternative);
    if (project.driverOf('spring', file) === 'spring-redisson') {
      const addresses = ['singleserverconfig.address', 'sentinelserversconfig.mastername'];
      const hasFile = project.applications.some(
        ({ files, documents }) =>
          project.java.sees(file, files[0] as SourceFile) &&
          documents.some((each) =>
            [...each.keys()].some((name) => addresses.includes(name) || name.startsWith('clusterserversconfig.')),
          ),
      );
      const own = this.get(properties, 'redisson.config') ?? this.get(properties, 'redisson.file');
      return (
        (own !== undefined && (hasFile || /Servers?Config/.test(own.value))) ||
        clients.some(({ api, place }) => api === 'redisson' && REDISSON_BEAN.test(place.file.text))
      );
    }
    const { artifacts, hasUnreadSetup } = project.java.of(file);
    const hasSpringData = hasUnreadSetup || [...artifacts].some((id) => /(data|starter)-redis/.test(id));
    return clients.length > 0 && artifacts.size > 0 && !hasSpringData && !this.usesTemplates;
  }

  /** What Redisson's starter needs besides the nodes. */
  private forRedisson(properties: Properties): { singleServer?: Property; readsReplicas?: boolean } {
    if (this.project.driverOf('spring', this.file) !== 'spring-redisson') return {};
    const singleServer = [...properties.values()].find(({ name }) => OWN_SINGLE_SERVER.test(name));
    const clusters = this.project.factsNear(this.file, 'cluster-client').filter(({ api }) => api === 'redisson');
    return {
      singleServer,
      readsReplicas: clusters.length + this.project.factsNear(this.file, 'read-mode').length === 0,
    };
  }

  /** `companion` is a profile with a cluster's nodes that is no environment, and so may be active beside this one. */
  private checkView({ profile, properties }: ProfileView, hasCluster: boolean, companion?: string): void {
    const { project, file, prefix } = this;
    const nodes = this.get(properties, 'cluster.nodes');
    const [sentinel] = this.section(properties, 'sentinel.');
    const anchor =
      nodes ??
      sentinel ??
      this.get(properties, 'masterreplica.nodes') ??
      this.get(properties, 'host') ??
      this.get(properties, 'url');
    if (!anchor || this.isSetUpElsewhere(properties)) return;
    const { singleServer, readsReplicas } = this.forRedisson(properties);
    if (nodes && singleServer) {
      const message =
        "This section picks Redisson's set-up for one server, which can't be combined with cluster.nodes.";
      this.report(
        singleServer,
        error(
          'standalone-client',
          message,
          by(toCluster('replace it with clusterServersConfig', 'the code that reads it knows that section')),
        ),
      );
    }
    if (nodes && readsReplicas) this.report(nodes, replicaReads(`add ${readMode(project.java.of(file))}`));
    if (nodes && sentinel) {
      const message =
        'Sentinel settings win over cluster.nodes, also from another profile or the base file, so the application still connects to Sentinel.';
      const fix = by(way(`move ${prefix}sentinel.* to a profile that is not active with the cluster's`, ['server']));
      this.report(sentinel, error('leftover-sentinel', message, fix));
    }
    if (!nodes) {
      const lack = hasCluster
        ? `${profile ? `The profile ${profile}` : 'The default profile'} names no nodes of a cluster`
        : 'No profile names the nodes of a cluster';
      const message = `${lack}, and a client for one server follows no redirects.`;
      if (companion) {
        const fix = must(
          `Where this runs on the cluster, ${companion} must be active with it, or it needs ${prefix}cluster.nodes itself.`,
        );
        this.report(anchor, warning('standalone-client', message, fix));
        return;
      }
      const steps = [
        `set ${prefix}cluster.nodes`,
        sentinel && `remove ${prefix}sentinel.*`,
        anchor.name.endsWith('.url') &&
          `replace the URL with ${prefix}password and the like, for all else that it says`,
        singleServer && `replace singleServerConfig at ${whereIs(singleServer.place)} with clusterServersConfig`,
        readsReplicas && `keep reads on the primaries with ${readMode(project.java.of(file))}`,
      ];
      const fix = by(
        way(steps.filter(Boolean).join(', and '), [], 'all that reads these settings is to use the cluster'),
      );
      const seeds = { 'cluster.nodes': 'HOST1:6379,HOST2:6379,HOST3:6379' };
      const problem = error('standalone-client', message, fix);
      const bean = readsReplicas ? CUSTOMIZER_BEAN : undefined;
      // Where no bean can keep the reads on the primaries, the pasted nodes alone would move them to replicas.
      const isPastable = !readsReplicas || hasCustomizers(project.java.of(file));
      this.report(anchor, isPastable ? this.mendedBy(problem, anchor, seeds, bean) : problem);
    }
    const driver = project.driverOf('spring', file);
    if (driver === 'spring-redisson') return;
    this.checkPool(properties, driver === 'spring-jedis' ? 'jedis' : 'lettuce', anchor);
    if (driver === 'spring-jedis') return;
    const outdated = outdatedLettuce(project, file);
    if (outdated) this.report(anchor, outdated);
    this.checkRefresh(properties, anchor);
    // Code that reads it without a default would not start, unless a file out of sight sets it.
    const isRequired = this.readers.some(
      (each) => project.java.sees(file, each) && each.text.includes(`\${${prefix}timeout}`),
    );
    if (!this.get(properties, 'timeout') && !isRequired && project.factsNear(file, 'command-timeout').length === 0) {
      const message = `No command timeout is set, so Lettuce waits ${setupOf('defaultTimeoutSeconds', driver)} seconds for a node that has died.`;
      const connects = isAtLeast(this.bootVersion, 2, 4) !== false && !this.get(properties, 'connect-timeout');
      const timeout = this.wait ? ` to more than any wait, such as that at ${whereIs(this.wait)}` : ': 3s';
      const fix = by(
        way(
          `set ${prefix}timeout${timeout}${connects ? `, and ${prefix}connect-timeout: 2s` : ''}`,
          [],
          this.wait ? undefined : UNDER_TIMEOUT,
        ),
      );
      const values = { ...(!this.wait && { timeout: '3s' }), ...(connects && { 'connect-timeout': '2s' }) };
      this.report(anchor, this.mendedBy(warning('missing-timeout', message, fix), anchor, values));
    }
  }

  private checkRefresh(properties: Properties, anchor: Property): void {
    // Client options in code replace the properties, and are judged there.
    if (this.project.factsNear(this.file, 'client-options').length > 0) return;
    const [adaptive, period] = ['adaptive', 'period'].map((name) =>
      this.get(properties, `lettuce.cluster.refresh.${name}`),
    );
    const hasProperties = isAtLeast(this.bootVersion, 2, 3) ?? true;
    const adapts =
      adaptsByDefault(this.project, this.file) ||
      (hasProperties && adaptive !== undefined && adaptive.value.toLowerCase() !== 'false');
    const missing = [
      ...(period && hasProperties ? [] : [['periodic', 'period: 30s']]),
      ...(adapts ? [] : [['adaptive', 'adaptive: true']]),
    ];
    this.evidence.refreshes ||= missing.length === 0;
    if (missing.length === 0) return;
    const message = `Lettuce has no ${missing.map(([name]) => name).join(' and no ')} topology refresh, so its slot map can stay stale after a failover.`;
    const fix = by(
      hasProperties
        ? way(
            `set ${missing.map(([, setting]) => `${this.prefix}lettuce.cluster.refresh.${setting}`).join(' and ')}`,
            [],
          )
        : way(
            'set ClusterTopologyRefreshOptions in a LettuceClientConfigurationBuilderCustomizer, since Spring Boot has properties for this only from 2.3',
            ['options'],
          ),
    );
    const at = adapts ? anchor : (adaptive ?? anchor);
    const values = missing.map(([, setting]) => `lettuce.cluster.refresh.${setting}`.split(': '));
    const problem = warning('topology-refresh', message, fix);
    // A profile's file wins over the base file, so what it has switched off must be switched on there.
    const target = /-[^/\\]*$/.test(at.place.file.path) ? at : anchor;
    this.report(at, hasProperties ? this.mendedBy(problem, target, Object.fromEntries(values)) : problem);
  }

  private checkPool(properties: Properties, client: string, anchor: Property): void {
    const { artifacts } = this.project.java.of(this.file);
    // Spring Boot 1 has only Jedis, and takes milliseconds.
    const [section, wait] = isAtLeast(this.bootVersion, 2) === false ? ['pool', '2000'] : [`${client}.pool`, '2s'];
    const pool = this.prefix + section;
    const [first] = this.section(properties, `${section}.`);
    const [enabled, maxWait] = ['enabled', 'max-wait'].map((name) => this.get(properties, `${section}.${name}`));
    const hasLibrary =
      client === 'jedis' || (artifacts.size === 0 ? first !== undefined : hasPoolLibrary(this.file, this.project));
    const isOn =
      client === 'jedis' ||
      (enabled?.value !== 'false' && (first !== undefined || isAtLeast(this.bootVersion, 2, 6) !== false));
    if (!hasLibrary || !isOn) {
      // Lettuce sends all else over one shared connection.
      if (!this.takesConnections && !(first && !hasLibrary)) return;
      const cause =
        first && !hasLibrary ? 'The pool settings have no effect without commons-pool2' : 'There is no connection pool';
      const action = `set ${pool}.${enabled ? 'enabled: true, ' : ''}max-active: 50 and max-wait: 2s`;
      const problem = withoutPool(this.takesConnections ? warning : aside, cause, action, hasLibrary);
      const values = {
        ...(enabled && { [`${section}.enabled`]: 'true' }),
        [`${section}.max-active`]: '50',
        [`${section}.max-wait`]: '2s',
      };
      // Pasted without the library, the settings would mend nothing.
      this.report(
        enabled ?? first ?? anchor,
        hasLibrary ? this.mendedBy(problem, anchor, values) : this.withReaders(problem, Object.keys(values)),
      );
    } else if (!maxWait || maxWait.value.startsWith('-')) {
      this.report(
        maxWait ?? first ?? anchor,
        this.withReaders(endlessWait(`set ${pool}.max-wait: ${wait}`), [`${section}.max-wait`]),
      );
    } else this.evidence.pools = true;
  }
}

/** Pipelines and commands that may block, which Lettuce can't send over its shared connection. */
export function takesConnection({ api, command }: Operation): boolean {
  return api === 'spring' && /^(pipeline|xread|b[lrz].*pop.*)/.test(command);
}

function waitsIn(operations: readonly Operation[], sources: readonly SourceFile[]): Span[] {
  const calls = operations.flatMap(({ api, method, through, place }) =>
    api === 'spring' && /pop|move|^x?read/i.test(method) ? (through[0] ?? place) : [],
  );
  const polling = sources.filter(({ kind, text }) => kind === 'java' && text.includes('.pollTimeout('));
  const waiting = calls.filter((call) => /\.b[LRZ]|unit|duration|timeout|seconds|block/i.test(textOf(call)));
  return [...waiting, ...polling.map((file) => spanOfText(file, '.pollTimeout('))];
}

export function configIssues(
  project: Project,
  sources: readonly SourceFile[],
  operations: readonly Operation[],
): { issues: Issue[]; evidence: ConfigEvidence } {
  const evidence = { refreshes: false, pools: false };
  const taking = operations.filter(takesConnection);
  const waits = waitsIn(operations, sources);
  const usesTemplates = operations.some(({ api }) => api.startsWith('spring'));
  const readers = sources.filter(({ kind, text }) => kind === 'java' && /spring\.(data\.)?redis[."]/.test(text));
  const readByCode = (prefix: string): boolean =>
    readers.some(({ text }) => text.includes(`\${${prefix}`) || text.includes(`"${prefix.slice(0, -1)}"`));
  const issues = project.applications.flatMap((application) => {
    // Settings in a shared module or outside any are for the services that use them.
    const [file] = application.files as [SourceFile];
    const isOwn = ({ file: other }: Span): boolean => project.java.sees(file, other) || project.java.sees(other, file);
    const wait = waits.find(isOwn);
    const takesConnections = wait !== undefined || taking.some(({ place }) => isOwn(place));
    const rules = new ApplicationRules(application, project, evidence, takesConnections, wait, usesTemplates, readers);
    rules.check(readByCode);
    return rules.issues;
  });
  return { issues, evidence };
}
