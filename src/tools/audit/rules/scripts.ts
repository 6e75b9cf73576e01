import { getOrCreate, groupBy } from '../../../base/maps.js';
import { isUnusedKey } from '../../../lua/analysis.js';
import { analyzeScript, type LuaFinding, type ScriptAnalysis } from '../../../lua/analyze.js';
import { fileNameOf, type SourceFile, type Span, spanOfLine } from '../files/source-file.js';
import type { Fact, Key, Operation, ScriptSource } from '../model.js';
import { closest } from '../project/source-index.js';
import { keyTexts } from '../slots.js';
import { must } from './advice.js';
import { argvKeyProblems } from './argv-keys.js';
import { isBuiltKey, spellsAny, taggedPrefixProblem } from './built-keys.js';
import { type AuditRule, error, type Issue, note, type Problem, warning } from './problem.js';
import { intoArgv, scriptFix } from './script-fixes.js';

const CALLS_REDIS = /\b(redis|server)\.(p?call|register_function)\b/;

function ruleFor({ rule, severity }: LuaFinding): AuditRule {
  if (rule === 'database') return 'database';
  if (severity === 'error') return 'undeclared-script-key';
  if (severity === 'note') return 'unresolved-script';
  return rule === 'key-as-value' ? 'script-key-count' : 'risky-script';
}

function isArgvKey({ rule }: LuaFinding): boolean {
  return rule === 'argv-key';
}

function problemOf(finding: LuaFinding, text: string, where = ''): Problem {
  const { severity, problem } = finding;
  return { rule: ruleFor(finding), severity, message: where + problem, fix: scriptFix(finding, text) };
}

/** One problem for each rule that the findings fall under. */
function summarized(findings: readonly LuaFinding[], text: string, name: string): Problem[] {
  const problems = [...groupBy(findings, ruleFor).values()].flatMap(([first, ...others]) => {
    const more = others.length > 0 ? ` (and ${others.length} more)` : '';
    return first ? problemOf(first, text, `Line ${first.line} of ${name}${more}: `) : [];
  });
  return withScanAsCause(problems, findings);
}

/** A script that scans, and uses the keys that it finds, has one fault and one fix. The scan is its cause. */
function withScanAsCause(problems: Problem[], findings: readonly LuaFinding[]): Problem[] {
  const use = problems.find(({ rule }) => rule === 'undeclared-script-key');
  const scan = problems.find(({ rule, fix }) => rule === 'risky-script' && fix === use?.fix);
  const uses = findings.filter((each) => ruleFor(each) === use?.rule);
  if (!use || !scan || uses.some(({ rule }) => rule !== 'data-key')) return problems;
  const message = `${scan.message} Line ${uses[0]?.line} takes a key from a reply, and not from KEYS.`;
  return problems.filter((each) => each !== scan).map((each) => (each === use ? { ...use, message } : each));
}

function countProblem(given: number, analysis: ScriptAnalysis): Problem | undefined {
  const { keyCount, maxKeyIndex, dynamicKeys, verdict } = analysis;
  if (given < keyCount) {
    const message = `The script reads KEYS[${keyCount}], but the call declares ${given === 1 ? '1 key' : `${given} keys`}.`;
    const fix = must(`The call must declare as keys the ${keyCount} that the script reads from KEYS.`);
    return error('script-key-count', message, fix);
  }
  if (given <= maxKeyIndex || dynamicKeys || verdict !== 'safe' || given === 1) return undefined;
  const message = `The call declares ${given} keys, but the script reads only ${maxKeyIndex}. A value that is passed as a key must be in the same slot too.`;
  const fix = intoArgv(`what follows KEYS[${maxKeyIndex}]`);
  return warning('script-key-count', message, fix);
}

/** The Lua of a project, joined to the calls that run it. */
export class Scripts {
  private readonly analyses = new Map<string, ScriptAnalysis>();
  private readonly byName: Map<string, SourceFile[]>;
  /** Whether all the calls of a script account for the keys that it takes from ARGV. */
  private readonly excused = new Map<string, boolean>();
  /** Whether all the calls of a script give a tag to the names that it builds. */
  private readonly tagged = new Map<string, boolean>();
  private readonly called = new Set<string>();

  constructor(private readonly files: readonly SourceFile[]) {
    this.byName = groupBy(files, ({ path }) => fileNameOf(path));
  }

  get analysed(): number {
    return this.analyses.size;
  }

  get texts(): string[] {
    return [...this.analyses.keys()];
  }

  private analysis(text: string): ScriptAnalysis {
    return getOrCreate(this.analyses, text, analyzeScript);
  }

  find(source: ScriptSource, from: Span): { text: string; name: string } | undefined {
    if ('text' in source) return { text: source.text, name: 'the script' };
    const named = this.byName.get(fileNameOf(source.path)) ?? [];
    const fitting = named.filter(({ path }) => path.replaceAll('\\', '/').endsWith(source.path.replace(/^.*\.\//, '')));
    return closest(fitting.length > 0 ? fitting : named, from.file);
  }

  /** Whether the script is known to use keys beyond those that it is given. */
  buildsKeys({ script, place }: Operation): boolean {
    const found = script?.source && this.find(script.source, place);
    return found !== undefined && this.analysis(found.text).verdict === 'unsafe';
  }

  /** Whether the script has the start of one of these keys in its own text. */
  spells({ script, place }: Operation, keys: readonly Key[]): boolean {
    const found = script?.source && this.find(script.source, place);
    return found !== undefined && spellsAny(found.text, keys);
  }

  /** The entries of KEYS, from 1, that the call passes and the script never uses as keys. */
  valuesAmongKeys({ script, place, keys }: Operation): number[] {
    const found = script?.source && script.keyCount === keys.length && this.find(script.source, place);
    if (!found) return [];
    const analysis = this.analysis(found.text);
    return keys.map((_, at) => at + 1).filter((index) => isUnusedKey(analysis, analysis, index));
  }

  problems(operation: Operation): Problem[] {
    const { script, place, command, keys } = operation;
    const { source, keyCount, overstated } = script ?? {};
    if (overstated !== undefined) {
      const message = `The call states ${overstated} keys, but has fewer arguments than that.`;
      return [error('script-key-count', message, must('The stated number must be that of the keys which follow it.'))];
    }
    const found = source && this.find(source, place);
    if (!found) {
      const what = source && 'path' in source ? source.path : `this ${command === 'fcall' ? 'function' : 'script'}`;
      const message = `The source of ${what} was not found, so it is not known whether it takes every key from KEYS.`;
      const fix = 'Include its .lua file in the audited paths, or watch it run with slotwise rehearse.';
      return [note('unresolved-script', message, fix)];
    }
    this.called.add(found.text);
    const analysis = this.analysis(found.text);
    const count = keyCount === undefined ? undefined : countProblem(keyCount, analysis);
    const ofArguments = analysis.findings.some(isArgvKey)
      ? argvKeyProblems(operation, found.text, analyzeScript)
      : undefined;
    this.excused.set(found.text, ofArguments !== undefined && this.excused.get(found.text) !== false);
    const ofPrefix = analysis.findings.some(isBuiltKey) ? taggedPrefixProblem(keys, found.text) : undefined;
    this.tagged.set(found.text, ofPrefix !== undefined && this.tagged.get(found.text) !== false);
    const findings = analysis.findings.filter(
      (each) => !(ofArguments && isArgvKey(each)) && !(ofPrefix && isBuiltKey(each)),
    );
    const inScript = summarized(findings, found.text, found.name).map((each) => ({ ...each, cause: found.text }));
    return [
      ...inScript,
      ...(ofArguments ?? []),
      ...(ofPrefix ? [ofPrefix] : []),
      ...(count ? [{ ...count, keys: keyTexts(keys) }] : []),
    ];
  }

  /** What is wrong in Lua files, at their own lines, and in strings of Lua for which no call was found. */
  issues(strings: readonly Fact[]): Issue[] {
    const inFiles = this.files.flatMap((file) => {
      const findings = CALLS_REDIS.test(file.text) ? this.analysis(file.text).findings : [];
      return findings
        .filter((each) => !(isArgvKey(each) && this.excused.get(file.text)))
        .filter((each) => !(isBuiltKey(each) && this.tagged.get(file.text)))
        .map((finding) => ({
          ...problemOf(finding, file.text),
          place: spanOfLine(file, finding.line),
          cause: file.text,
          leads: true,
        }));
    });
    const inStrings = strings.flatMap(({ detail = '', place }) => {
      if (this.called.has(detail)) return [];
      const { findings } = this.analysis(detail);
      // A string that does not parse is a piece of a script, or only talks about one.
      if (findings.some(({ rule }) => rule === 'syntax-error')) {
        this.analyses.delete(detail);
        return [];
      }
      const decided = findings.filter(({ severity }) => severity !== 'note');
      return summarized(decided, detail, 'the script').map((problem) => ({ ...problem, place }));
    });
    return [...inFiles, ...inStrings];
  }
}
