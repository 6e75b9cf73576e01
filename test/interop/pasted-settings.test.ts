import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, it } from 'vitest';
import { audit } from '../../src/tools/audit/audit.js';
import { project } from '../audit/project.js';
import { useCluster } from '../support/cluster.js';
import { needPrograms, run, SET_UP_TIMEOUT } from './programs.js';
import { maven, QUICK_JVM } from './spring-shop.js';

const cluster = useCluster({ replicas: 1, nodeTimeout: 120_000 });

const pom = (boot: string, redisson: string) => `<project><modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId><artifactId>app</artifactId><version>1</version>
  <dependencyManagement><dependencies><dependency>
    <groupId>org.springframework.boot</groupId><artifactId>spring-boot-dependencies</artifactId>
    <version>${boot}</version><type>pom</type><scope>import</scope>
  </dependency></dependencies></dependencyManagement>
  <dependencies><dependency>
    <groupId>org.redisson</groupId><artifactId>redisson-spring-boot-starter</artifactId><version>${redisson}</version>
  </dependency></dependencies></project>`;

const application = (bean = '') => `package app;
@org.springframework.boot.autoconfigure.SpringBootApplication
public class App {
  ${bean}
  public static void main(String[] args) {
    var context = org.springframework.boot.SpringApplication.run(App.class, "--spring.main.web-application-type=none");
    var config = context.getBean(org.redisson.api.RedissonClient.class).getConfig();
    System.out.println("reads: " + (config.isClusterConfig() ? config.useClusterServers().getReadMode() : "one server"));
    System.exit(0);
  }
}`;

// The first is the oldest Redisson for which the audit prints a bean.
it.each([
  ['2.3.12.RELEASE', '3.13.2', 'spring.redis'],
  ['3.5.16', '3.52.0', 'spring.data.redis'],
  ['4.1.1', '4.7.0', 'spring.data.redis'],
])(
  'keeps reads on the primaries with the block and the bean to paste: Spring Boot %s, Redisson %s',
  { timeout: 2 * SET_UP_TIMEOUT },
  async (boot, redisson, prefix) => {
    needPrograms('java', 'javac', 'mvn');
    const [{ host, port }] = await cluster.primaries();
    const settings = `${prefix}.host=${host}\n${prefix}.port=${port}\n`;
    const cwd = project({
      'pom.xml': pom(boot, redisson),
      'application.properties': settings,
      'App.java': application(),
    });
    const [{ text, bean }] = (await audit([cwd])).settings;

    await maven(cwd, [
      'org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath',
      '-Dmdep.outputFile=jars',
    ]);
    const classPath = ['-cp', ['classes', readFileSync(join(cwd, 'jars'), 'utf8')].join(delimiter)];
    const options = { cwd, timeout: SET_UP_TIMEOUT };
    writeFileSync(join(cwd, 'App.java'), application(bean));
    // Spring Boot 2.3 can't read the classes of a newer Java.
    await run('javac', ['--release', '11', '-proc:none', '-d', 'classes', ...classPath, 'App.java'], options);
    const start = () => run('java', [...QUICK_JVM, ...classPath, 'app.App'], options);

    expect(await start()).toContain('reads: one server');
    writeFileSync(join(cwd, 'application.properties'), settings + text.replace(/HOST1.*/, `${host}:${port}`));
    expect(await start()).toContain('reads: MASTER');
  },
);
