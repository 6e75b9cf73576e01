/** Finds the database in a Node application's files of settings and in the URLs that its code spells, however they reach a client. */
import { fileNameOf, type SourceFile, type Span } from '../files/source-file.js';
import { canonicalName, type Property, readConfiguration } from './properties.js';

interface DatabaseSetting {
  readonly number: string;
  readonly place: Span;
  /** Its file or its section is for development, or is a sample. */
  readonly isForDevelopment: boolean;
}

const DATABASE = /(redis|valkey)[a-z]*(\.\w+){0,2}?\.?(db|database)\.?(index|number|num)?$/;
const URL_WITH_DATABASE = /^(?:rediss?|valkeys?):\/\/[^/]*\/(\d+)/;
const URL_IN_CODE = /(['"`])((?:rediss?|valkeys?):\/\/[^\s'"`/]*\/\d+[^\s'"`]*)\1/g;
const SETTINGS_MODULE = /(^|[/.])(config(uration)?s?|settings)[/.]/;
/** `db: 1` or `db: process.env.DB || 1`. */
const NUMBER_IN_CODE = /\b\w*(?:db|database)['"]?: *(?:[^\n,:]{1,100}(?:\|\||\?\?) *)?['"]?(\d+)(?=['")]* *[,}\n])/gi;
/** A comment, or a comparison. */
const NO_SETTING = /^\s*\/?\*|(^|\s)\/\/|[=!]==?\s*.$/;
/** In characters: how far above a setting its headings are looked for. */
const LOOKS_BACK = 20_000;
const ONLY_SHOWN = /placeholder|example|hint|descri|\bhelp|usage/i;
const SECTION_OR_PAIR = /^[ \t]*(?:\[+([^\]\n]+)\]+|(?:export )?([\w.-]+)[ \t]*=[ \t]*(.*))/gm;
const INLINE_PAIR = /([\w-]+)\s*=\s*([^,}]+)/g;
const TESTING = /\b(test(s|ing)?|ci|jenkins|e2e|spec)\b/;
const DEVELOPMENT = /\b(dev(elop(ment)?)?|local|staging|example|sample|template|dist)\b/;
const PRODUCTION = /\b(prod(uction)?|live)\b/;

/** TOML, INI and .env, as far as their plain settings go. */
function pairsIn(file: SourceFile): Property[] {
  let section = '';
  return [...file.text.matchAll(SECTION_OR_PAIR)].flatMap(({ 0: line, 1: header, 2: key, 3: rest = '', index }) => {
    if (header) section = `${header}.`;
    if (!key) return [];
    const name = section + canonicalName(key);
    const pairs = rest.startsWith('{')
      ? Array.from(rest.matchAll(INLINE_PAIR), ([, inner, value = '']) => [`${name}.${inner}`, value] as const)
      : [[name, rest] as const];
    return pairs.map(([path, value]) => ({
      name: canonicalName(path),
      value: value.replace(/\s[#;].*|['"]/g, '').trim(),
      place: { file, start: index, end: index + line.length },
    }));
  });
}

/** The line at a place, and those that open the blocks around it, as far as their indentation shows. */
function headingsOf(text: string, end: number): string[] {
  let depth = Number.POSITIVE_INFINITY;
  return text
    .slice(text.lastIndexOf('\n', end - LOOKS_BACK) + 1, end)
    .split('\n')
    .reverse()
    .filter((line) => {
      const indent = line.search(/\S/);
      if (indent < 0 || indent >= depth) return false;
      depth = indent;
      return true;
    });
}

/** The matches of a pattern whose last group is a value. The name of each is the words that lead to it. */
function settingsInCode(file: SourceFile, pattern: RegExp): Property[] {
  return [...file.text.matchAll(pattern)].flatMap((match) => {
    const { 0: whole, index } = match;
    const lines = headingsOf(file.text, index + whole.search(/\W/) + 1);
    if (NO_SETTING.test(lines[0] ?? '') || lines.some((line) => ONLY_SHOWN.test(line))) return [];
    const name = lines
      .reverse()
      .join()
      .replace(/(?<=[a-z])(?=[A-Z])|\W+/g, '.')
      .replace(/^(module\.exports|export\.default)\.|\.$/g, '');
    return { name, value: match.at(-1) ?? '', place: { file, start: index, end: index + whole.length } };
  });
}

/** Any package may be given a URL, so it counts wherever it is. A number counts in a module that only holds settings. */
function inCode(file: SourceFile): Property[] {
  const holdsSettings = SETTINGS_MODULE.test(file.name) && !/cluster/i.test(file.text);
  return [
    ...(/(rediss?|valkeys?):\/\//.test(file.text) ? settingsInCode(file, URL_IN_CODE) : []),
    ...(holdsSettings ? settingsInCode(file, NUMBER_IN_CODE) : []),
  ];
}

function propertiesOf(file: SourceFile): Property[] {
  if (file.kind.endsWith('script')) return inCode(file);
  if (!/\.(ya?ml|json)$/.test(file.name)) return pairsIn(file);
  return readConfiguration(file).documents.flatMap((document) => [...document.values()]);
}

/** The databases other than 0. One that production sets anew is left out. */
export function databasesIn(files: readonly SourceFile[]): DatabaseSetting[] {
  const all = files.flatMap((file) =>
    propertiesOf(file).flatMap(({ name, value, place }) => {
      const stem = fileNameOf(file.path).replace(/\.(ya?ml|json|toml|ini|[cm]?[jt]sx?)$/, '');
      const path = `${stem}.${name}`.toLowerCase().replaceAll('_', '.');
      const number = URL_WITH_DATABASE.exec(value)?.[1] ?? (DATABASE.test(path) && /^\d+$/.test(value) && value);
      if (!number || TESTING.test(path) || name.startsWith('spring.')) return [];
      const setting = `${file.name.slice(0, -fileNameOf(file.path).length)} ${name.replace(/^(prod\w*|dev\w*|default)\./, '')}`;
      return { number, place, setting, isForDevelopment: DEVELOPMENT.test(path), wins: PRODUCTION.test(path) };
    }),
  );
  const ofProduction = new Set(all.flatMap(({ wins, setting }) => (wins ? setting : [])));
  return all.filter(({ number, wins, setting }) => Number(number) !== 0 && (wins || !ofProduction.has(setting)));
}
