// Runs before every test file. Overwrites recycled memory, so that any later use of it reads garbage.
import { InputMemory } from '../../shared/parquet/read/input-memory.ts'
import { PageMemory } from '../../shared/parquet/write/page-memory.ts'

const GARBAGE = 0xa5

const { recycle } = InputMemory.prototype
InputMemory.prototype.recycle = function (bytes) {
  if (this.own.has(bytes.buffer)) bytes.fill(GARBAGE)
  recycle.call(this, bytes)
}

const { clear } = PageMemory.prototype
PageMemory.prototype.clear = function () {
  for (const slab of this.slabs.slice(0, this.current)) slab.fill(GARBAGE)
  this.slabs[this.current]?.fill(GARBAGE, 0, this.used)
  clear.call(this)
}
