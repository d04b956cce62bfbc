// Third-party catalog servers. Each start gives a new, empty one on a free loopback port.
import { writeFile } from 'node:fs/promises'
import { connect } from 'node:net'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { cached, installSpark, run } from './install.ts'
import { freePort, region, scratchFolder, startProcess } from './processes.ts'

const MOTO = ['moto[glue]==5.2.7', 'flask==3.1.3', 'flask-cors==6.0.5']
const REST_JARS = [
  'org.apache.iceberg:iceberg-core:1.12.0',
  // The servlet and its adapter are published with the tests.
  'org.apache.iceberg:iceberg-core:1.12.0:tests',
  'org.apache.iceberg:iceberg-aws:1.12.0',
  'org.eclipse.jetty.ee10:jetty-ee10-servlet:12.1.12',
  'org.xerial:sqlite-jdbc:3.53.2.1',
]

const installMoto = () =>
  cached('peers/moto', MOTO, async (venv) => {
    await run('python3', ['-m', 'venv', venv])
    await run(join(venv, 'bin/python'), ['-m', 'pip', 'install', '--quiet', '--no-compile', ...MOTO])
  })

const installRestJars = () =>
  cached('peers/rest-jars', REST_JARS, async (folder) => {
    const element = (name, text) => (text ? `<${name}>${text}</${name}>` : '')
    const coordinates = (text) =>
      ['groupId', 'artifactId', 'version', 'classifier'].map((name, i) => element(name, text.split(':')[i])).join('')
    const dependencies = REST_JARS.map((jar) => element('dependency', coordinates(jar))).join('')
    const project =
      element('modelVersion', '4.0.0') + coordinates('firn:peers:1') + element('dependencies', dependencies)
    await writeFile(join(folder, 'pom.xml'), element('project', project))
    const goal = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies'
    await run('mvn', ['-B', '-q', goal, `-DoutputDirectory=${folder}`], { cwd: folder })
  })

async function sparkJars() {
  const { python, jars } = await installSpark()
  const { stdout } = await run(python, ['-c', "import importlib.util as u; print(u.find_spec('pyspark').origin)"])
  return { folder: join(dirname(stdout.trim()), 'jars'), awsBundle: jars.find((jar) => jar.includes('aws-bundle')) }
}

const listens = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1')
    socket.on('error', () => resolve(false)).on('connect', () => resolve(Boolean(socket.destroy())))
  })

async function startJava(name, classPath, { settings = {}, args = [] }) {
  const port = await freePort()
  const java = process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin/java') : 'java'
  const source = fileURLToPath(new URL(`java/${name}.java`, import.meta.url))
  const options = ['-Xmx512m', '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', classPath.join(':')]
  const properties = Object.entries(settings).map(([key, value]) => `-D${key}=${value}`)
  const command = [...options, ...properties, source, String(port), ...args]
  return { ...(await startProcess(name, java, command, { isReady: () => listens(port) })), port }
}

export async function startMoto() {
  const [venv, port] = await Promise.all([installMoto(), freePort()])
  const args = ['-m', 'moto.server', '-H', '127.0.0.1', '-p', String(port)]
  const server = await startProcess('moto', join(venv, 'bin/python'), args, { isReady: () => listens(port) })
  return { ...server, endpoint: `http://127.0.0.1:${port}` }
}

/** Starts Iceberg's REST server. Its tables can be in folders, or on the S3 server at `s3Endpoint`. */
export async function startRestServer({ warehouse, s3Endpoint }) {
  const [jars, spark] = await Promise.all([installRestJars(), sparkJars()])
  const args = Object.entries({
    'catalog-impl': 'org.apache.iceberg.jdbc.JdbcCatalog',
    uri: 'jdbc:sqlite:catalog.db',
    clients: 1,
    warehouse,
    'io-impl': 'org.apache.iceberg.io.ResolvingFileIO',
    's3.endpoint': s3Endpoint,
    's3.path-style-access': true,
    'client.region': region,
  }).map((pair) => pair.join('='))
  const server = await startJava('RestServer', [`${jars}/*`, spark.awsBundle, `${spark.folder}/*`], { args })
  return { ...server, endpoint: `http://127.0.0.1:${server.port}` }
}

/** Starts the Hive 2.3 metastore from Spark's jars. Its tables are in folders. */
export async function startMetastore() {
  const warehouse = scratchFolder('hive')
  const settings = {
    'javax.jdo.option.ConnectionURL': 'jdbc:derby:memory:metastore;create=true',
    'datanucleus.schema.autoCreateAll': true,
    'datanucleus.connectionPoolingType': 'HikariCP',
    'hive.metastore.schema.verification': false,
    'hive.metastore.warehouse.dir': `file:${warehouse}`,
  }
  const server = await startJava('Metastore', [`${(await sparkJars()).folder}/*`], { settings })
  return { ...server, warehouse, uri: `thrift://127.0.0.1:${server.port}` }
}
