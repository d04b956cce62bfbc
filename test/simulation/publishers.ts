// Write-audit-publish writers. Other users may make a publication fail, but firn must not.
import { MINUTE } from './dice.ts'
import { Violation } from './scheduler.ts'

const BRANCH = 'audit'

export class Publishers {
  #world
  #writer
  #isAuditing = false

  constructor(writer) {
    this.#world = writer.world
    this.#writer = writer
  }

  #append(name, options, onFile = () => {}) {
    return this.#writer.write(name, async (table) => {
      const rows = this.#writer.newRows(table, 2)
      const change = { operation: 'append', add: [await table.dataFile(rows)], rows: (before) => [...before, ...rows] }
      onFile(change)
      return { ...change, ...options }
    })
  }

  /** Waits for the audit. Returns false for abandoned work, which must not block maintenance for ever. */
  async #audit() {
    const { dice, scheduler } = this.#world
    await scheduler.sleep(dice.between(1, 40) * MINUTE)
    return dice.chance(0.8)
  }

  /** Publishes through a branch, after appends that give firn work. A pipeline is often the table's only writer. */
  async publishBranch() {
    if (this.#isAuditing) return
    this.#isAuditing = true
    const publish = async () => {
      for (let appends = this.#world.dice.between(0, 3); appends > 0; appends--) await this.#append('append')
      await this.#throughBranch()
    }
    await (this.#world.dice.chance(0.7) ? this.#world.alone(publish) : publish())
    this.#isAuditing = false
  }

  /** Creates the branch at main's head, writes to it and fast-forwards main. It may keep the branch for reuse. */
  async #throughBranch() {
    const { model, dice, scheduler } = this.#world
    let userMoves = 0
    await this.#writer.edit('new branch', (json) => {
      userMoves = model.moves.user
      json.refs = { ...json.refs, [BRANCH]: { 'snapshot-id': json['current-snapshot-id'], type: 'branch' } }
    })
    for (let writes = dice.between(1, 3); writes > 0; writes--) {
      await scheduler.sleep(dice.between(0, 15) * MINUTE)
      await this.#append('branch write', { branch: BRANCH })
    }
    const keepsBranch = dice.chance(0.5)
    const publish = (json) => {
      const parentOf = (id) => json.snapshots.find((each) => each['snapshot-id'] === id)?.['parent-snapshot-id']
      const { [BRANCH]: branch, ...others } = json.refs
      const [head, main] = [branch['snapshot-id'], json['current-snapshot-id']]
      let ancestor = head
      while (ancestor !== undefined && ancestor !== main) ancestor = parentOf(ancestor)
      if (!keepsBranch) json.refs = others
      if (ancestor === undefined && model.moves.user === userMoves)
        throw new Violation('main is no ancestor of the audit branch, and only firn has touched it')
      if (ancestor === undefined || head === main) return
      model.intendPublication(head)
      json.refs = { ...json.refs, main: { 'snapshot-id': head, type: 'branch' } }
      json['current-snapshot-id'] = head
      json['snapshot-log'] = [...json['snapshot-log'], { 'snapshot-id': head, 'timestamp-ms': json['last-updated-ms'] }]
      scheduler.count('fast-forward')
    }
    if (await this.#audit()) await this.#writer.edit('fast-forward', publish)
  }

  /** Stages a snapshot on no branch, and cherry-picks it. */
  async publishStaged() {
    const { model } = this.#world
    const wapId = `job ${++this.#writer.serial}`
    let staged = {}
    const options = { isStaged: true, summary: { 'wap.id': wapId } }
    const id = await this.#append('staged write', options, (change) => {
      staged = change
    })
    const { firn } = model.moves
    if (!id || !(await this.#audit())) return
    if (model.moves.firn > firn) throw new Violation(`firn moved main while snapshot ${id} was staged`)
    if (!model.metadata.snapshots.some((each) => each['snapshot-id'] === String(id)))
      throw new Violation(`the staged snapshot ${id} has expired`)
    const summary = { 'published-wap-id': wapId, 'source-snapshot-id': String(id) }
    await this.#writer.write('cherry-pick', async () => ({ ...staged, summary }))
  }
}
