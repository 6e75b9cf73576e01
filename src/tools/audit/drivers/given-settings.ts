/** Tells the calls in JavaScript that give Redis's address to a package, which then makes a client out of sight. */
import { dependsOn } from '../evaluate/identity.js';
import type { Call, TracedValue } from '../evaluate/values.js';

/** Packages that only describe, check or keep settings. */
export const READS_SETTINGS =
  /^(convict|envalid|env-(var|schema)|@t3-oss\/.*|@nestjs\/config|n?conf(ig)?|rc|dotenv.*|zod|joi|yup|valibot|ajv|yargs|commander|deepmerge|url)$/;

const SETS_UP = /^(create|connect|init|setup|configure|register|forRoot|$)/;
const ADDRESS = /^(host(name)?|ur[li]|connection(String)?)$/;
const OF_REDIS = /redis(?!tribut|cover|play|patch)|valkey/i;
const SETTINGS_OF_REDIS = /(redis|valkey)_?(ur[li]|host|conf(ig)?|opt(ion)?s|settings)$/i;
const URL_OF_REDIS = /^(redis|valkey)s?:\/\//;

function isNamed(value: TracedValue, name: RegExp): boolean {
  const [start] = value.kind === 'text' ? value.parts : [value];
  if (start?.kind === 'literal') return URL_OF_REDIS.test(String(start.value));
  return value.kind === 'unresolved' && name.test(value.label);
}

/** As `config.redis.host` and `settings.get('redis:host')` do. */
function comesFromRedisSettings(value: TracedValue): boolean {
  const names = (each: TracedValue): boolean => each.kind === 'literal' && OF_REDIS.test(String(each.value));
  return isNamed(value, OF_REDIS) || dependsOn(value, ({ label, from }) => OF_REDIS.test(label) || from.some(names));
}

function hasAddress(options: TracedValue, isRedis = false, depth = 0): boolean {
  if (options.kind !== 'instance' || options.of || depth > 2) return false;
  for (const [name, { value }] of options.props) {
    const isForRedis = isRedis || OF_REDIS.test(name);
    if (value.kind === 'instance') {
      if (hasAddress(value, isForRedis, depth + 1)) return true;
    } else if (ADDRESS.test(name) ? isRedis || comesFromRedisSettings(value) : SETTINGS_OF_REDIS.test(name))
      return true;
    else if (isForRedis && isNamed(value, SETTINGS_OF_REDIS)) return true;
  }
  return false;
}

/** The argument with the address. It works nothing out, since it is asked of calls that are not followed. */
export function redisSettingsIn({ method, args, isNew }: Call): TracedValue | undefined {
  if (!isNew && !SETS_UP.test(method)) return undefined;
  // A plain function that gets only the address is more likely to parse it.
  return args.find((arg) => hasAddress(arg) || ((isNew || method !== '') && isNamed(arg, SETTINGS_OF_REDIS)));
}
