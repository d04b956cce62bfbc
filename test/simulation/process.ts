// A simulated process. It reaches the services only through calls, and each call can get an injected fault.
import { FirnError } from '../../shared/base/errors.ts'
import { MINUTE, SECOND } from './dice.ts'

export const CALL_FAULTS = ['error', 'throttling', 'lost reply', 'late write', 'crash', 'freeze']

/** The call had no effect. */
export class Refused extends FirnError {}
/** The call may have taken effect, or may still do so. */
export class Unanswered extends FirnError {}

/** The probability of a fault, by kind of call. Commits are rare, and a fault matters most there. */
const RISK = { read: 0.003, write: 0.02, delete: 0.06, commit: 0.3 }

export class Process {
  /** The time at which the process died or froze. */
  silentSinceMs
  #world
  #isFirn
  #skewMs
  #isDead = false
  #frozenUntilMs = 0
  /** By service, so that the catalog can be unreachable while the store works. */
  #throttledUntilMs = {}
  #onDeath

  /** Only firn's processes get faults, so any failure of a writer was caused by firn. */
  constructor(world, name, { isFirn, onDeath }) {
    this.name = name
    this.#world = world
    this.#isFirn = isFirn
    this.#onDeath = onDeath
    this.#skewMs = world.strikes('clock skew', 0.3) ? world.dice.between(-2 * MINUTE, 2 * MINUTE) : 0
  }

  clock = {
    now: () => this.#world.scheduler.now + this.#skewMs,
    sleep: (ms) => new Promise((resolve) => this.#world.scheduler.after(ms, () => this.#whenAwake(resolve))),
  }

  #whenAwake(resume) {
    const { scheduler } = this.#world
    if (this.#isDead) return
    if (scheduler.now >= this.#frozenUntilMs) resume()
    else scheduler.after(this.#frozenUntilMs - scheduler.now, () => this.#whenAwake(resume))
  }

  #drawFault(kind, service) {
    const { dice, scheduler } = this.#world
    if (!this.#isFirn) return undefined
    if (scheduler.now < this.#throttledUntilMs[service]) return 'error'
    const fault = dice.pick(CALL_FAULTS)
    const applies = kind !== 'read' || fault !== 'late write'
    return applies && this.#world.strikes(fault, RISK[kind]) ? fault : undefined
  }

  #throttle(service) {
    this.#throttledUntilMs[service] = this.#world.scheduler.now + this.#world.dice.between(1, 20) * SECOND
  }

  #freeze() {
    const { dice, scheduler } = this.#world
    const ms = dice.chance(0.5) ? dice.between(20, 120) * SECOND : dice.between(17, 45) * MINUTE
    this.#frozenUntilMs = Math.max(this.#frozenUntilMs, scheduler.now + ms)
    this.silentSinceMs ??= scheduler.now
    scheduler.after(ms, () =>
      this.#whenAwake(() => {
        this.silentSinceMs = undefined
      }),
    )
    return ms
  }

  #die() {
    this.#isDead = true
    this.silentSinceMs ??= this.#world.scheduler.now
    this.#onDeath()
  }

  /** Applies `effect` at a later time, and then checks the invariants if the call changes anything. */
  call(kind, label, effect, { service = 'store', mostLateMs = 20 * MINUTE } = {}) {
    const world = this.#world
    const { dice, scheduler } = world
    const fault = this.#drawFault(kind, service)
    const apply = async () => {
      scheduler.log(`${this.name}: ${label}${fault ? ` [${fault}]` : ''}`)
      const [outcome] = await Promise.allSettled([(async () => effect())()])
      if (outcome.status === 'fulfilled') world.onCall(this.name, kind, label)
      if (kind !== 'read') await world.check()
      return outcome
    }
    const fail = (Failure) => {
      scheduler.log(`${this.name}: ${label} fails with ${fault}`)
      // An outage after the call keeps the caller from finding out what happened.
      if (fault === 'throttling' || (Failure === Unanswered && dice.chance(0.5))) this.#throttle(service)
      return { status: 'rejected', reason: new Failure(`${label}: simulated ${fault}`) }
    }
    const arrive = async () => {
      if (fault === 'error' || fault === 'throttling') return fail(Refused)
      if (fault === 'crash') {
        if (dice.chance(0.5)) await apply()
        scheduler.log(`${this.name}: crashes at ${label}`)
        return this.#die()
      }
      if (fault === 'late write') scheduler.after(Math.ceil(mostLateMs ** dice.fraction()), apply)
      else if (fault === 'lost reply') await apply()
      else return apply()
      return fail(Unanswered)
    }

    const delayMs = dice.between(1, 40) + (this.#isFirn ? world.meddle(kind) : 0)
    return new Promise((resolve, reject) => {
      scheduler.after(delayMs + (fault === 'freeze' ? this.#freeze() : 0), async () => {
        if (this.#isDead) return
        const outcome = await arrive()
        this.#whenAwake(() => (outcome.status === 'fulfilled' ? resolve(outcome.value) : reject(outcome.reason)))
      })
    })
  }
}
