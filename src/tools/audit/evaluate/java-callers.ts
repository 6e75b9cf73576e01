/** Who may call the methods and use the classes of a Java application. */
import { getOrCreate, groupBy } from '../../../base/maps.js';
import { contains, type SourceFile, type Span } from '../files/source-file.js';
import { type JavaBuilds, startsSpringBoot } from '../project/java-build.js';
import { withoutComments } from '../syntax/java-comments.js';
import type { ClassDecl, FunctionDecl } from '../syntax/tree.js';
import {
  around,
  CALLED_BY_NAME,
  type Callers,
  type Declaration,
  placesOf,
  type ReadOthers,
  withOthers,
} from './callers.js';
import { extendsLibrary, lineage } from './classes.js';
import type { Explorer } from './explorer.js';
import { isPassedOver } from './java-beans.js';
import { isCalledFromOutside, isPassive } from './java-entry-points.js';
import type { Class } from './values.js';

/** What containers, templates and serializers call by convention. */
const CONVENTIONAL =
  /^(constructor|main|init\w*|start|stop|close|shutdown|destroy|run|call|execute|handle\w*|on[A-Z]\w*|toString|equals|hashCode)$/;
const ACCESSOR = /^(get|set|is)[A-Z]/;
/** Collections of helpers, which are copied from one application to the next, and used in part. */
const TOOLKIT = /(Utils?|Helper|Kit|Cache|Adapter|Template)$/;
const SAMPLE = /(^|[/-])(sample|example|demo)s?[/-](.*\/)?src\//i;
/** How a method's declaration ends before its name. */
const RETURN_TYPE = /(\b(?!(?:return|else|do|new|throw|case|yield|assert)\b)\w+|[\w?>\]]>|\[\])\s+$/;
const OTHER_FILES =
  /\.(xml|ya?ml|properties|sql|kts?|scala|groovy|clj|jsp|ftlh?|vm|drl|bpmn)$|(^|\/)(META-INF|resources\/templates)\//;
const MAIN_CLASS = /\b(?:mainClass(?:Name|\.set)?|Main-Class)\W+([\w.]+)/g;
const PUBLISHES = /distributionManagement|maven-publish|maven-gpg-plugin|sonatype|java-library/;
const FINDS_CLASSES =
  /\b(Class\.forName|loadClass|ServiceLoader|Reflections|ClassGraph|ClassPathScanning\w+|includeFilters|scanPackage\w*)\b/;

/** The files with which an application starts. A library that is published may have a main class for a demo. */
function mainFiles(run: Explorer, sources: readonly SourceFile[], buildFiles: readonly SourceFile[]): SourceFile[] {
  const builds = buildFiles.filter(({ name }) => /(pom\.xml|\.gradle(\.kts)?)$/.test(name));
  const named = builds.some(({ text }) => PUBLISHES.test(text))
    ? []
    : builds.flatMap(({ text }) => [...text.matchAll(MAIN_CLASS)]);
  return [...sources.filter(startsSpringBoot), ...named.flatMap(([, name = '']) => run.index.javaFiles(name))];
}

export class JavaCallers implements Callers {
  private readonly files: Iterable<SourceFile>;
  private readonly methods: ReadonlyMap<SourceFile, readonly FunctionDecl[]>;
  private readonly classes = new Map<Declaration, Class>();
  private readonly hidden = new Map<ClassDecl, boolean>();
  private readonly applications: readonly SourceFile[];

  /** `sources` are those in Java. */
  constructor(
    private readonly run: Explorer,
    private readonly sources: readonly SourceFile[],
    private readonly builds: JavaBuilds,
    buildFiles: readonly SourceFile[],
    readOthers: ReadOthers,
  ) {
    this.files = withOthers(sources, readOthers, OTHER_FILES);
    this.methods = groupBy([...run.owners.keys()], ({ span }) => span.file);
    for (const [decl, owner] of run.owners) this.classes.set(decl, owner).set(owner.decl, owner);
    this.applications = mainFiles(run, sources, buildFiles);
  }

  declarationsAround(place: Span): Declaration[] {
    const methods = this.methods.get(place.file) ?? [];
    const classes = new Set(methods.flatMap((decl) => this.run.owners.get(decl)?.decl ?? []));
    return [...methods, ...classes].filter(({ span }) => contains(span, place));
  }

  areAllInSight(decl: Declaration): boolean {
    const owner = this.classes.get(decl);
    if (!owner || !/^\w+$/.test(decl.name)) return false;
    if ('methods' in decl) return this.isInApplication(decl) && this.isPlainClass(owner);
    if (CONVENTIONAL.test(decl.name) || isCalledFromOutside(decl, owner)) return false;
    if (decl.annotations.some(({ name }) => name === 'VisibleForTesting')) return true;
    return this.isInApplication(decl) && this.isPlainMethod(decl, owner);
  }

  *usesOf(decl: Declaration, among = this.files): Generator<Span> {
    const owner = 'methods' in decl ? undefined : this.classes.get(decl);
    for (const place of placesOf(decl.name, among, withoutComments)) {
      const [before, after] = around(place, withoutComments(place.file));
      // Settings know a bean by a name of its own. An id, as of a MyBatis statement, calls nothing.
      if (place.file.kind !== 'java') {
        if (!before.endsWith(' id="')) yield place;
        continue;
      }
      const isDeclaration = owner && after.startsWith('(') && RETURN_TYPE.test(before);
      const isImport = after.startsWith(';') && /\bimport\s[\w\s.]*$/.test(before);
      const isOfAnother = owner && place.file !== decl.span.file && this.isOutOfReach(owner);
      if (!isDeclaration && !isImport && !isOfAnother) yield place;
    }
  }

  /** A library's code has callers that are not here, even if it comes with a sample. */
  private isInApplication({ span: { file } }: Declaration): boolean {
    return this.applications.some(
      (main) => this.builds.sees(main, file) && (!SAMPLE.test(main.name) || SAMPLE.test(file.name)),
    );
  }

  /** Whether no annotation, base class or name has something else make its objects. */
  private isPlainClass(of: Class): boolean {
    const family = Array.from(lineage(of), ({ decl }) => decl);
    const isPlain = ({ span: { file, start, end } }: ClassDecl): boolean => {
      const code = withoutComments(file).slice(start, end);
      return (
        !/\bvoid\s+main\b/.test(code) &&
        [...code.matchAll(/@([\w.]+)/g)].every(([, name = '']) => isPassive(name) || name === 'JsonProperty')
      );
    };
    return (
      !CALLED_BY_NAME.test(of.decl.name) &&
      family.every(isPlain) &&
      !extendsLibrary(of) &&
      (family.length === 1 || !this.sources.some(({ text }) => FINDS_CLASSES.test(text)))
    );
  }

  private isPlainMethod(decl: FunctionDecl, owner: Class): boolean {
    const { name, span, isStatic, params } = decl;
    const head = withoutComments(span.file).slice(span.start, span.end).split(`${name}(`)[0] ?? '';
    if (isStatic || /\bprivate\b/.test(head)) return true;
    if (owner.decl.name === '' || CALLED_BY_NAME.test(owner.decl.name)) return false;
    const [, ...bases] = lineage(owner);
    const isDeclaredAbove = bases.some((base) => base.decl.methods.some((each) => each.name === name));
    if (isDeclaredAbove && this.isOutOfReach(owner)) return true;
    if (extendsLibrary(owner) || (ACCESSOR.test(name) && params.length === Number(name.startsWith('set'))))
      return false;
    return TOOLKIT.test(owner.decl.name) || this.isOutOfReach(owner) || this.isMostlyCalled(owner, decl);
  }

  /** A service is written for its application. Unless most of its methods have callers here, they may be elsewhere. */
  private isMostlyCalled({ decl: of }: Class, decl: FunctionDecl): boolean {
    const users = [...this.run.index.usersOf(this.run.filesDefining(decl))].filter((file) => file !== of.span.file);
    const names = new Set(of.methods.map(({ name }) => name).filter((name) => name !== 'constructor'));
    return [...names].filter((name) => users.some(({ text }) => text.includes(`.${name}(`))).length > names.size / 2;
  }

  /** Whether no other file can have an object of this class. */
  private isOutOfReach(of: Class): boolean {
    return getOrCreate(this.hidden, of.decl, ({ name, span, supers }) => {
      if (name === '' || (supers.length > 0 && !isPassedOver(of, this.run.index, this.files, this.builds)))
        return false;
      const word = new RegExp(`\\b${name}\\b`, 'i');
      for (const file of this.files) if (file !== span.file && word.test(file.text)) return false;
      return true;
    });
  }
}
