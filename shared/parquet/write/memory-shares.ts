// What a row group holds beside its finished pages is uncompressed, and would otherwise grow with the table's width.

import { bufferSize } from '../../base/buffers.ts'
import type { WriteSettings } from '../merge-types.ts'

const MB = 1024 * 1024
const ALL_DICTIONARIES_BYTES = 128 * MB
/** A dictionary's memory is up to about this many times its entries' size. */
const DICTIONARY_OVERHEAD = 8
const ALL_UNFINISHED_PAGES_BYTES = 64 * MB
/** Smaller pages compress notably worse. */
export const LEAST_PAGE_BYTES = 64 * 1024

/** Returns the memory for all of a row group's dictionaries together. It grows with the table's size for one. */
export function dictionaryAllowance({ dictionaryBytes }: WriteSettings): number {
  return Math.max(bufferSize(ALL_DICTIONARIES_BYTES), dictionaryBytes * DICTIONARY_OVERHEAD)
}

/** Returns the page size that keeps the unfinished pages, one for each column, within their shared memory. */
export function pageBytesAmong(columns: number, { pageBytes }: WriteSettings): number {
  return Math.min(pageBytes, Math.max(LEAST_PAGE_BYTES, Math.floor(bufferSize(ALL_UNFINISHED_PAGES_BYTES) / columns)))
}
