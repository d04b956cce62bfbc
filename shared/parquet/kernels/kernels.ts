// Calls the loops in kernels.wat, which run several times as fast as in JavaScript. Arrays are copied in and out: that
// costs little next to the loops, and leaves no view of the module's memory behind.
import { BINARY } from './binary.ts'

interface Kernels {
  memory: { buffer: ArrayBuffer; grow(pages: number): void }
  decodeRle(from: number, to: number, width: number, limit: number, out: number, count: number, size: number): number
  encodeRle(from: number, to: number, size: number, width: number, out: number): number
  hashValues(bytes: number, width: number, out: number, outEnd: number): void
  pick(bytes: number, offsets: number, width: number, from: number, to: number, out: number, total: number): void
}

// Node's types leave WebAssembly out.
declare const WebAssembly: {
  Module: new (binary: Uint8Array) => object
  Instance: new (module: object) => { exports: Kernels }
}

export type Numbers = Uint8Array | Int32Array

const PAGE_BYTES = 64 * 1024
/** How far a loop may pass the end of an array. */
const SLACK = 64

export const kernels = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(BINARY, 'base64'))).exports

let bytes = new Uint8Array(kernels.memory.buffer)
let ints = new Int32Array(kernels.memory.buffer)
let used = 0

/** Frees the memory for the arguments of the next call. */
export function beginCall(): void {
  used = SLACK
}

/** The address of that many bytes, whose content is arbitrary. */
export function allot(length: number): number {
  const address = used
  used += Math.ceil(length / SLACK) * SLACK + SLACK
  if (used > bytes.length) {
    kernels.memory.grow(Math.ceil((used - bytes.length) / PAGE_BYTES))
    bytes = new Uint8Array(kernels.memory.buffer)
    ints = new Int32Array(kernels.memory.buffer)
  }
  return address
}

/** The address of a copy, which is followed by eight zeros. */
export function copyIn(array: Numbers): number {
  const address = allot(array.byteLength)
  if (array instanceof Int32Array) ints.set(array, address / 4)
  else bytes.set(array, address)
  bytes.fill(0, address + array.byteLength, address + array.byteLength + 32)
  return address
}

/** Fills `length` places of `target`, from place `at`. */
export function copyOut(address: number, target: Numbers, at: number, length: number): void {
  if (target instanceof Int32Array) target.set(ints.subarray(address / 4, address / 4 + length), at)
  else target.set(bytes.subarray(address, address + length), at)
}
