import type { PageFormat } from './page-encoder.ts'

/** Quicker than zstd's own level, and the quickest first. On numbers and ids they mostly compress as well. */
const QUICKER_ZSTD_LEVELS = [1, 2]
/** A quicker level is taken if its page is larger by no more than this share. Storing more soon costs more than the time. */
const TOLERANCE = 0.005
/** Pages that compress better than this are quick at any level, and a few missed matches can double their size. */
const MOST_RATIO = 20
/** A trial costs about one more page, so it waits for a chunk that has had some, and is repeated as the chunk grows. */
const FIRST_TRIAL_PAGE = 3
const TRIAL_SPACING = 8
/** A smaller page neither takes long nor says much. */
const LEAST_BYTES = 32 * 1024

/** Chooses the level for one chunk's pages where the table states none, by compressing one of them at several. */
export class LevelTrial {
  private readonly format: PageFormat
  private level: number | undefined
  private pages = 0
  private nextTrial = FIRST_TRIAL_PAGE
  private encoding: number | undefined

  constructor(format: PageFormat) {
    this.format = format
  }

  /** Returns the level for the chunk's next page, or undefined for the codec's own. */
  levelFor(content: Uint8Array, encoding: number): number | undefined {
    const { codec, compressionLevel } = this.format.settings
    if (codec !== 'ZSTD' || compressionLevel !== undefined || content.length < LEAST_BYTES) return compressionLevel
    // What suited a dictionary's indexes says nothing of the values that follow them.
    if (encoding !== this.encoding) {
      this.encoding = encoding
      this.level = undefined
      this.pages = 0
      this.nextTrial = FIRST_TRIAL_PAGE
    }
    if (++this.pages === this.nextTrial) {
      this.nextTrial *= TRIAL_SPACING
      const sizeAt = (level?: number): number => this.format.compressor.compressBriefly(content, level).length
      const usual = sizeAt()
      const levels = usual * MOST_RATIO < content.length ? [] : QUICKER_ZSTD_LEVELS
      this.level = levels.find((level) => sizeAt(level) <= usual * (1 + TOLERANCE))
    }
    return this.level
  }
}
