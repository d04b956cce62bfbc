#!/usr/bin/env node
import module from 'node:module'

// From Node 22, later runs skip compiling the bundle. It must be asked for before the bundle is loaded.
;(module as { enableCompileCache?(): unknown }).enableCompileCache?.()

await import('./main.ts')
