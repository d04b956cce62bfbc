/** Something that firn did not change, and why. */
export interface LeftAlone {
  /** A file, a partition or the table. */
  subject: string
  reason: string
}
