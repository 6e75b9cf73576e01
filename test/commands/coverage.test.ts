import { expect, it } from 'vitest';
import { useServer } from '../support/cluster.js';
import { METHODS, wordsOf } from './methods.js';

interface Doc {
  group: string;
  doc_flags?: string[];
  subcommands?: Record<string, Doc>;
}

const server = useServer();

const NOT_DATA = ['server', 'connection', 'cluster', 'scripting', 'transactions'];

/** The client has these in a form of its own: iterators and subscriptions. */
const OWN_FORM = /^([hsz]?scan|[ps]?(un)?subscribe)$/;

/** These concern one node, one connection or another database. */
const NOT_FOR_A_CLUSTER = /^(migrate|move|wait|waitaof|pubsub\|.*)$/;

it('has a method for every data command that the server lists and does not deprecate', async () => {
  const docs = await server.call<Record<string, Doc>>('COMMAND', 'DOCS');
  const wanted = Object.entries(docs)
    .flatMap(([name, doc]): [string, Doc][] => (doc.subcommands ? Object.entries(doc.subcommands) : [[name, doc]]))
    .filter(
      ([, doc]) => !NOT_DATA.includes(doc.group) && !doc.doc_flags?.some((flag) => /deprecated|syscmd/.test(flag)),
    )
    .map(([name]) => name.toLowerCase())
    .filter((name) => !name.endsWith('|help') && !OWN_FORM.test(name) && !NOT_FOR_A_CLUSTER.test(name));
  const covered = METHODS.map((method) => wordsOf(method).join('|'));

  expect(wanted.length).toBeGreaterThan(150);
  expect(wanted.filter((name) => !covered.includes(name))).toEqual([]);
});

it('defines each method once', () => {
  expect(new Set(METHODS).size).toBe(METHODS.length);
});
