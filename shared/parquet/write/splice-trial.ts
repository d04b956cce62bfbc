import { checkCrc, decompressPage, type Page } from '../read/page-decoder.ts'
import type { PageFormat } from './page-encoder.ts'

/** Pages are recoded where that saves more than both of these shares. Storing the second soon costs more than that. */
const LEAST_SAVING = { ofStored: 1 / 8, ofUncompressed: 1 / 100 }

/**
 * Finds out whether a chunk's input pages are worth splicing, by compressing the first two of them as one. Small pages
 * may compress much worse than a full one.
 */
export class SpliceTrial {
  private readonly format: PageFormat
  private first: { content: Uint8Array; storedBytes: number } | undefined
  private isWorthIt: boolean | undefined

  constructor(format: PageFormat) {
    this.format = format
  }

  allows(page: Page): boolean {
    if (this.isWorthIt !== undefined) return this.isWorthIt
    const { compressor, settings } = this.format
    const { header } = page
    checkCrc(page)
    const content = decompressPage(page, compressor)
    const storedBytes = header.compressedBytes - (header.uncompressedBytes - content.length)
    if (!this.first) {
      this.first = { content: content.slice(), storedBytes }
      return true
    }
    const both = Buffer.concat([this.first.content, content])
    const apart = this.first.storedBytes + storedBytes
    const saving = apart - compressor.compressBriefly(both, settings.compressionLevel).length
    this.isWorthIt = saving <= Math.max(apart * LEAST_SAVING.ofStored, both.length * LEAST_SAVING.ofUncompressed)
    this.first = undefined
    return this.isWorthIt
  }
}
