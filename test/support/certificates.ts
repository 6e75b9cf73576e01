import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

/**
 * A new authority, and one certificate from it for these host names and IP addresses. The result is a `tls` option
 * for `startCluster`; `ca` is what a client trusts; `issue(names)` makes further certificates of the same shape.
 */
export async function makeCertificates(names = ['localhost', '127.0.0.1']) {
  const folder = await mkdtemp(join(tmpdir(), 'slotwise-tls-'));
  const openssl = (line: string) => promisify(execFile)('openssl', line.split(' '), { cwd: folder });
  const newKey = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes';
  const caFile = join(folder, 'ca.crt');
  await openssl(`req -x509 ${newKey} -days 2 -subj /CN=test-authority -keyout ca.key -out ca.crt`);
  const ca = await readFile(caFile, 'utf8');
  let serial = 0;

  async function issue(subjects: string[]) {
    const n = ++serial;
    const alternatives = subjects.map((name) => `${isIP(name) ? 'IP' : 'DNS'}:${name}`);
    await writeFile(join(folder, `${n}.ext`), `subjectAltName=${alternatives.join(',')}\n`);
    await openssl(`req ${newKey} -subj /CN=test-${n} -keyout ${n}.key -out ${n}.csr`);
    await openssl(
      `x509 -req -in ${n}.csr -CA ca.crt -CAkey ca.key -set_serial ${n} -days 2 -extfile ${n}.ext -out ${n}.crt`,
    );
    const [certFile, keyFile] = [join(folder, `${n}.crt`), join(folder, `${n}.key`)];
    return {
      caFile,
      certFile,
      keyFile,
      ca,
      cert: await readFile(certFile, 'utf8'),
      key: await readFile(keyFile, 'utf8'),
    };
  }

  const remove = () => rm(folder, { recursive: true, force: true });
  return { ...(await issue(names)), issue, remove, [Symbol.asyncDispose]: remove };
}
