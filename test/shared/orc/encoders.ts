// ORC's encodings for tests, written for plainness. `pick(n)` chooses among n ways, so that every one gets used.

export const zigzag = (value) => (value < 0n ? -2n * value - 1n : 2n * value)

export function varint(number) {
  const bytes = []
  let value = BigInt(number)
  for (; value >= 128n; value >>= 7n) bytes.push(Number(value & 127n) | 128)
  return [...bytes, Number(value)]
}

/** Encodes `{ fieldNumber: value }`. An array repeats the field, and `{ double }` is a fixed 64 bits. */
export function protobuf(message) {
  const parts = Object.entries(message).flatMap(([number, values]) =>
    [values ?? []].flat().map((value) => {
      const tag = (wireType) => varint(number * 8 + wireType)
      if (typeof value === 'number' || typeof value === 'bigint') return Buffer.from([...tag(0), ...varint(value)])
      if (value.double !== undefined)
        return Buffer.from([...tag(1), ...new Uint8Array(Float64Array.of(value.double).buffer)])
      const bytes = typeof value === 'string' || value instanceof Uint8Array ? Buffer.from(value) : protobuf(value)
      return Buffer.concat([Buffer.from([...tag(2), ...varint(bytes.length)]), bytes])
    }),
  )
  return Buffer.concat(parts)
}

function leading(values, most, isLike) {
  let count = 1
  while (count < Math.min(most, values.length) && isLike(values[count], count)) count++
  return count
}

function inRuns(values, encodeRun) {
  const runs = []
  for (let at = 0; at < values.length; ) {
    const [count, bytes] = encodeRun(values.slice(at, at + 512))
    runs.push(bytes)
    at += count
  }
  return runs.flat()
}

export const byteRuns = (bytes, pick) =>
  inRuns(bytes, (rest) => {
    const same = leading(rest, 130, (value) => value === rest[0])
    if (same >= 3 && pick(4)) return [same, [same - 3, rest[0]]]
    const count = Math.min(rest.length, 1 + pick(128))
    return [count, [256 - count, ...rest.slice(0, count)]]
  })

function pack(values, width) {
  const bits = values.map((value) => value.toString(2).padStart(width, '0')).join('')
  return (bits.match(/.{1,8}/g) ?? []).map((byte) => Number.parseInt(byte.padEnd(8, '0'), 2))
}

export const bitRuns = (bits, pick) => byteRuns(pack(bits.map(Number), 1), pick)

const WIDTHS = [...Array.from({ length: 24 }, (_, i) => i + 1), 26, 28, 30, 32, 40, 48, 56, 64]
const bitsOf = (values) => Math.max(1, ...values.map((value) => value.toString(2).length))
const widthCode = (bits) => WIDTHS.findIndex((width) => width >= bits)
const header = (kind, code, count) => [(kind << 6) | (code << 1) | ((count - 1) >> 8), (count - 1) & 255]
const abs = (value) => (value < 0n ? -value : value)

function version1(rest, stored, pick) {
  const step = rest.length > 1 ? rest[1] - rest[0] : 0n
  const even = leading(rest, 130, (value, i) => value - rest[i - 1] === step)
  if (even >= 3 && step >= -128n && step < 128n)
    return [even, [even - 3, Number(step & 255n), ...varint(stored(rest[0]))]]
  const count = Math.min(rest.length, 1 + pick(128))
  return [count, [256 - count, ...rest.slice(0, count).flatMap((value) => varint(stored(value)))]]
}

function shortRepeat(run, stored) {
  const count = leading(run, 10, (value) => value === run[0])
  const bytes = Math.ceil(bitsOf([stored(run[0])]) / 8)
  return count >= 3 && [count, [((bytes - 1) << 3) | (count - 3), ...pack([stored(run[0])], bytes * 8)]]
}

function direct(run, stored, pick) {
  const code = Math.min(31, widthCode(bitsOf(run.map(stored))) + pick(3))
  return [run.length, [...header(1, code, run.length), ...pack(run.map(stored), WIDTHS[code])]]
}

function patchedBase(run, _stored, pick) {
  const [base] = run.toSorted((a, b) => Number(a - b))
  const reduced = run.map((value) => value - base)
  const baseBytes = Math.ceil((bitsOf([abs(base)]) + 1) / 8)
  const code = widthCode(bitsOf([reduced.toSorted((a, b) => Number(b - a))[Math.min(pick(20), run.length - 1)]]))
  const width = BigInt(WIDTHS[code])
  const entries = []
  let last = 0
  for (const [i, value] of reduced.entries()) {
    if (value >> width === 0n) continue
    for (; i - last > 255; last += 255) entries.push([255n, 0n])
    entries.push([BigInt(i - last), value >> width])
    last = i
  }
  const patchCode = widthCode(bitsOf(entries.map(([, patch]) => patch)))
  const gapBits = bitsOf(entries.map(([gap]) => gap))
  if (entries.length === 0 || baseBytes > 8 || WIDTHS[patchCode] + gapBits > 64) return false
  const bytes = [
    ...header(2, code, run.length),
    ((baseBytes - 1) << 5) | patchCode,
    ((gapBits - 1) << 5) | entries.length,
    ...pack([abs(base) | (base < 0n ? 1n << BigInt(baseBytes * 8 - 1) : 0n)], baseBytes * 8),
    ...pack(
      reduced.map((value) => BigInt.asUintN(WIDTHS[code], value)),
      WIDTHS[code],
    ),
    ...pack(
      entries.map(([gap, patch]) => (gap << BigInt(WIDTHS[patchCode])) | patch),
      WIDTHS[widthCode(WIDTHS[patchCode] + gapBits)],
    ),
  ]
  return [run.length, bytes]
}

function delta(run, stored) {
  const step = run.length > 1 ? run[1] - run[0] : 0n
  if (abs(step) >= 2n ** 63n) return false
  const count = leading(run, 512, (value, i) => (step < 0n ? value <= run[i - 1] : value >= run[i - 1]))
  const steps = run.slice(2, count).map((value, i) => abs(value - run[i + 1]))
  const code = steps.every((each) => each === abs(step)) ? 0 : Math.max(1, widthCode(bitsOf(steps)))
  const start = [...header(3, code, count), ...varint(stored(run[0])), ...varint(zigzag(step))]
  return [count, code === 0 ? start : [...start, ...pack(steps, WIDTHS[code])]]
}

export function integerRuns(numbers, { version, isSigned }, pick) {
  const stored = isSigned ? zigzag : (value) => value
  return inRuns(numbers.map(BigInt), (rest) => {
    if (version === 1) return version1(rest, stored, pick)
    const run = pick(2) ? rest : rest.slice(0, 1 + pick(30))
    return [shortRepeat, patchedBase, delta, direct][pick(4)](run, stored, pick) || direct(run, stored, pick)
  })
}
