export const SECOND = 1000
export const MINUTE = 60 * SECOND
export const HOUR = 60 * MINUTE

/** The only source of randomness in a simulation, and firn's `Random` port. The generator is sfc32. */
export class Dice {
  #state

  constructor(seed) {
    this.#state = Uint32Array.of(0x9e3779b9, 0x243f6a88, seed, 1)
    for (let i = 0; i < 20; i++) this.#word()
  }

  #word() {
    const state = this.#state
    const [a, b, c] = state
    const word = (a + b + state[3]++) >>> 0
    state[0] = b ^ (b >>> 9)
    state[1] = c + (c << 3)
    state[2] = ((c << 21) | (c >>> 11)) + word
    return word
  }

  fraction() {
    return this.#word() / 2 ** 32
  }

  uuid() {
    const hex = [0, 1, 2, 3].map(() => this.#word().toString(16).padStart(8, '0')).join('')
    return hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
  }

  chance(probability) {
    return this.fraction() < probability
  }

  /** Returns an integer in the range, including both ends. */
  between(least, most) {
    return least + Math.floor(this.fraction() * (most - least + 1))
  }

  pick(items) {
    return items[this.between(0, items.length - 1)]
  }

  some(items, share = 0.5) {
    return items.filter(() => this.chance(share))
  }
}
