import { ANY_CALL, Drivers } from './drivers/host.js';
import { Recorder } from './drivers/recorder.js';
import { Explorer, type Listener } from './evaluate/explorer.js';
import type { SourceFile } from './files/source-file.js';
import type { Model } from './model.js';
import type { Project } from './project/project.js';
import { SourceIndex } from './project/source-index.js';
import { createParser } from './syntax/parser.js';

/** The Redis operations and the setup in Java, TypeScript and JavaScript sources. */
export async function readCode(
  sources: readonly SourceFile[],
  buildFiles: readonly SourceFile[],
  project: Project,
  trouble: Listener['trouble'],
): Promise<Model & { parsed: number }> {
  const recorder = new Recorder();
  const drivers = new Drivers(recorder, (placeholder, file) => project.setting(placeholder, file));
  const listener: Listener = {
    start: (from) => recorder.start(from),
    mayMatter: (decl, fields) => drivers.mayMatter(decl, fields),
    settle: () => recorder.settle(),
    mentionsRedis: (file) => drivers.mentionsRedis(file),
    trouble,
  };
  const explorer = new Explorer(drivers, listener, new SourceIndex(sources, buildFiles), await createParser(sources));
  recorder.onWrapper = (decl) => explorer.addWrapper(decl);
  drivers.node.onDefine = (name, file) => explorer.addCallers([name], [file]);
  drivers.node.onCreate = (file) => explorer.addClientUsers(file, ANY_CALL);
  explorer.explore(sources);
  return { ...recorder.model(), parsed: explorer.parsed.size };
}
