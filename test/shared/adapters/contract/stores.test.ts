import { describe } from 'vitest'
import { FileStore } from '../../../../shared/adapters/files/file-store.ts'
import { openStore } from '../../../../shared/adapters/open.ts'
import { MemoryStore } from '../../../support/memory-store.ts'
import { storeContract } from './store-contract.ts'
import { tempFolder } from './support.ts'

describe('the memory store', () => storeContract(() => ({ store: new MemoryStore(), root: 's3a://bucket/root' })))
describe('the file store', () => storeContract(() => ({ store: new FileStore(), root: tempFolder() })))
describe('the routing store', () => storeContract(() => ({ store: openStore(), root: `file:${tempFolder()}` })))
