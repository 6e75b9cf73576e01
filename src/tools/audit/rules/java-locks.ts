/** Tells whether an application has Redisson for its locks alone, which are taken and checked on primaries. */

import type { SourceFile } from '../files/source-file.js';
import { startsSpringBoot } from '../project/java-build.js';
import type { Project } from '../project/project.js';
import { withoutImports } from './client-uses.js';

const VARIABLE = /\bRedisson(?:Client)?\s+(\w+)\s*[;,=)]/g;
const IMPORT = /\bimport (?:static )?org\.redisson\.([\w.*]+);/g;
const FOR_LOCKS = /^(Redisson(\w*Lock)?|api\.(RedissonClient|R\w*Lock)|(config|codec|client\.codec)\..*)$/;
const ADAPTER = /redisson.|.redisson/;

/** Whether each use of a client's variable takes a lock, keeps the client, or hands it to audited code. */
function onlyLocksIn({ text }: SourceFile, isAudited: (name: string) => boolean): boolean {
  if (!Array.from(text.matchAll(IMPORT)).every(([, name = '']) => FOR_LOCKS.test(name))) return false;
  const code = withoutImports(text);
  return Array.from(code.matchAll(VARIABLE)).every(([, name]) => {
    const calls = code.matchAll(new RegExp(`\\b${name}\\s*(?:\\.|::)\\s*(\\w+)`, 'g'));
    const takers = code.matchAll(new RegExp(`(\\w+)\\((?:[^()]*,)?\\s*${name}\\s*[,)]`, 'g'));
    return (
      Array.from(calls).every(([, method = '']) => /Lock$|^shutdown$/.test(method)) &&
      Array.from(takers).every(([, taker = '']) => isAudited(taker))
    );
  });
}

export function onlyLocks(file: SourceFile, project: Project, sources: readonly SourceFile[]): boolean {
  const own = sources.filter((each) => each.kind === 'java' && project.java.rootOf(each) === project.java.rootOf(file));
  const users = own.filter(({ text }) => text.includes('org.redisson'));
  const isAudited = (name: string): boolean =>
    users.some(({ text }) => new RegExp(`\\bclass ${name}\\b|\\b${name}\\([^()]*\\bRedissonClient \\w`).test(text));
  const hasAdapter = (each: SourceFile): boolean => [...project.java.of(each).artifacts].some((id) => ADAPTER.test(id));
  return (
    own.some(startsSpringBoot) &&
    users.some(({ text }) => /(\.|::)get\w*Lock\b/.test(text)) &&
    !own.some(hasAdapter) &&
    users.every((each) => onlyLocksIn(each, isAudited))
  );
}
