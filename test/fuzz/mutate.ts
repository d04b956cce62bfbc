import { FirnError } from '../../shared/base/errors.ts'
import { Dice } from '../simulation/dice.ts'

/** Multiplies every test's number of inputs. */
const SCALE = Number(process.env.FUZZ_SCALE ?? 1)
/** A parser that trusted a count or a length would pass this. */
const MOST_BYTES = 256 * 1024 * 1024

const EDGE_BYTES = [0, 1, 2, 0x7f, 0x80, 0xfe, 0xff]
const HUGE_NUMBERS = ['feffffff07', 'ffffffff0f', 'feffffffffffffffff01', 'ffffffffffffffffffff', 'ffffff7f']

export function mutateBytes(dice, original) {
  let bytes = Buffer.from(original)
  for (let left = dice.pick([1, 1, 1, 2, 4]); left > 0 && bytes.length > 0; left--) {
    const at = dice.between(0, bytes.length - 1)
    const end = at + dice.between(1, 16)
    const replace = (to, middle) => Buffer.concat([bytes.subarray(0, at), Buffer.from(middle), bytes.subarray(to)])
    const huge = Buffer.from(dice.pick(HUGE_NUMBERS), 'hex')
    bytes = dice.pick([
      () => replace(at + 1, [bytes[at] ^ (1 << dice.between(0, 7))]),
      () => replace(at + 1, [bytes[at] + dice.pick([-2, 2])]),
      () => replace(at + 1, [dice.pick(EDGE_BYTES)]),
      () => replace(at + 1, huge),
      () => replace(at + huge.length, huge),
      () => replace(end, []),
      () => replace(at, bytes.subarray(at, end)),
      () => bytes.subarray(0, at),
    ])()
  }
  return bytes
}

const ODD_VALUES = [
  null,
  true,
  -1,
  0,
  1,
  1.5,
  2 ** 31,
  1e20,
  '',
  'null',
  '..',
  '__proto__',
  [],
  [null],
  {},
  { toString: 1 },
]

function placesIn(value) {
  if (typeof value !== 'object' || value === null) return []
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])])
}

/** Changes `json` in place, so that it stays JSON and the damage reaches the code behind the parser. */
export function mutateJson(dice, json) {
  const places = placesIn(json)
  const [owner, key] = dice.pick(places)
  const [otherOwner, otherKey] = dice.pick(places)
  if (dice.chance(0.2)) Array.isArray(owner) ? owner.splice(key, 1) : delete owner[key]
  else owner[key] = structuredClone(dice.chance(0.7) ? dice.pick(ODD_VALUES) : otherOwner[otherKey])
  return json
}

/** Each seed must give a result or an error of firn's own, and both must occur. A hang fails by the test's timeout. */
export async function fuzz(inputs, attempt) {
  const outcomes = new Set()
  for (let seed = 1; seed <= inputs * SCALE; seed++) {
    const before = process.memoryUsage.rss()
    try {
      await attempt(new Dice(seed))
      outcomes.add('a result')
    } catch (cause) {
      if (!(cause instanceof FirnError)) throw new Error(`seed ${seed} gave ${cause.stack}`, { cause })
      outcomes.add('an error')
    }
    if (process.memoryUsage.rss() - before > MOST_BYTES) throw new Error(`seed ${seed} made a runaway allocation`)
  }
  if (outcomes.size < 2) throw new Error(`every input gave ${[...outcomes]}, so the mutations test little`)
}
