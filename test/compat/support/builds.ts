// Each release, built from the git history, and today's build. The tests use only what a user or AWS would of either.
import { type ChildProcess, execFile } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { readFile, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { cached, repoRoot, run } from '../../interop/support/install.ts'
import { scratchFolder } from '../../interop/support/processes.ts'

/** The commit of every release. Add a line for each new one. */
const RELEASES = ['2e82877d374a0d4904b4e0dce0d65d70cc13a568']

function buildRelease(commit) {
  return cached('releases/firn', commit, async (folder) => {
    await run('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: repoRoot }).catch((cause) => {
      const remedy = 'Use a git clone with its whole history: in a shallow one, run `git fetch --unshallow`.'
      throw new Error(`The compatibility suite builds release ${commit}, which is not here. ${remedy}`, { cause })
    })
    const archive = join(folder, 'source.tar')
    await run('git', ['archive', '--output', archive, commit], { cwd: repoRoot })
    await run('tar', ['-xf', archive], { cwd: folder })
    await rm(archive)
    await run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: folder })
    await run('npm', ['run', 'build'], { cwd: folder })
  })
}

/** Returns a promise of the outcome, with the process as its `child`. */
function execute(file, args, options) {
  let child: ChildProcess
  const ended = new Promise((resolve) => {
    child = execFile(file, args, options, (error, stdout, stderr) =>
      resolve({ code: error?.signal ?? error?.code ?? 0, stdout, stderr, json: () => JSON.parse(stdout) }),
    )
  })
  return Object.assign(ended, { child })
}

class Build {
  #stacks = new Map()

  constructor(name, root) {
    this.name = name
    this.root = root
    this.manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  }

  /** Runs the command. `killAt` is a pattern for the file operation at which it dies: see kill-at.mjs. */
  firn(args, { killAt } = {}) {
    const preload = killAt ? ['--import', new URL('kill-at.mjs', import.meta.url).href] : []
    const command = join(this.root, this.manifest.bin.firn)
    return execute(process.execPath, [...preload, command, ...args], { env: { ...process.env, KILL_AT: killAt } })
  }

  /** Runs the command with `--json` and returns what it printed. Throws unless it succeeds. */
  async json(...args) {
    const result = await this.firn([...args, '--json'])
    if (result.code !== 0) throw new Error(`${this.name}: firn ${args.join(' ')}:\n${result.stdout}${result.stderr}`)
    return result.json()
  }

  /** Imports an entry point of the package, such as `.` or `./cdk`. */
  import(entry) {
    return import(pathToFileURL(join(this.root, this.manifest.exports[entry].default)).href)
  }

  /** Runs the app in cdk.json as `cdk synth -c ...` does, and returns its template or throws its message. */
  synthesize(context = {}) {
    const key = JSON.stringify(context)
    if (!this.#stacks.has(key)) this.#stacks.set(key, this.#synthesize(context))
    return this.#stacks.get(key)
  }

  async #synthesize(context) {
    const { app } = JSON.parse(await readFile(join(this.root, 'cdk.json'), 'utf8'))
    const assets = { 'aws:cdk:disable-asset-staging': true, 'aws:cdk:enable-asset-metadata': true }
    const CDK_OUTDIR = scratchFolder('cdk')
    const CDK_CONTEXT_JSON = JSON.stringify({ ...context, ...assets })
    // CDK's validation of the template takes seconds, and changes nothing in it.
    const env = { ...process.env, CDK_OUTDIR, CDK_CONTEXT_JSON, CDK_VALIDATION: 'false' }
    await run('sh', ['-c', app], { cwd: this.root, env })
    return JSON.parse(await readFile(join(CDK_OUTDIR, 'Firn.template.json'), 'utf8'))
  }
}

export const today = new Build('today', repoRoot)

export const releases = await Promise.all(
  RELEASES.map(async (commit) => new Build(commit.slice(0, 7), await buildRelease(commit))),
)
