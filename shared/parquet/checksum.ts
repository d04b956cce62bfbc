import { crc32 } from 'node:zlib'

/** CRC-32's polynomial. Here as in a checksum, the highest bit stands for the lowest power. */
const POLYNOMIAL = 0xedb88320
const X_TO_THE_8 = 1 << 23

/** Computes the CRC-32 of the joined parts, as the signed number that a page header holds. */
export function checksumOf(parts: readonly Uint8Array[]): number {
  let crc = 0
  for (const part of parts) crc = extendChecksum(crc, part)
  return crc | 0
}

/** Continues a checksum. Skips an empty array, since zlib starts afresh when it is given one that has no memory. */
export function extendChecksum(crc: number, bytes: Uint8Array): number {
  return bytes.length > 0 ? crc32(bytes, crc) : crc
}

function multiply(a: number, b: number): number {
  let product = 0
  for (let left = a, term = b; left !== 0; left <<= 1, term = (term >>> 1) ^ (POLYNOMIAL & -(term & 1)))
    product ^= term & (left >> 31)
  return product
}

/** What 1, 2, 4 and so on further bytes multiply a checksum by. */
const SHIFTS = [X_TO_THE_8]
while (SHIFTS.length < 32) SHIFTS.push(multiply(SHIFTS[SHIFTS.length - 1], SHIFTS[SHIFTS.length - 1]))

/** Updates a checksum for new bytes before its last `tailBytes`, without reading that tail again. */
export function withNewHead(crc: number, oldHead: Uint8Array, newHead: Uint8Array, tailBytes: number): number {
  let change = checksumOf([oldHead]) ^ checksumOf([newHead])
  for (let bit = 0; tailBytes >>> bit > 0; bit++) if ((tailBytes >>> bit) & 1) change = multiply(SHIFTS[bit], change)
  return crc ^ change
}
