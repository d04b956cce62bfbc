// The stack's settings by table pattern.
import { isMeant, type Scope } from './scope.ts'

export interface Rule {
  /** Patterns over `db.table`, in which `*` stands for any text. */
  tables: string[]
  settings: Record<string, string>
}

interface Ruled {
  scope: Scope
  settings: Record<string, string>
  rules?: Rule[]
}

/** Returns the rules that match a table, the weakest first. */
export function rulesFor({ scope, rules = [] }: Ruled, table: string): Rule[] {
  return rules.filter(({ tables }) => tables.some((pattern) => isMeant(scope, pattern, table)))
}

/** Returns the deployment as one table sees it, with that table's rules folded into the settings. */
export function deploymentFor<Deployment extends Ruled>(deployment: Deployment, table: string): Deployment {
  if (!deployment.rules) return deployment
  const settings = Object.assign({}, deployment.settings, ...rulesFor(deployment, table).map((rule) => rule.settings))
  return { ...deployment, settings, rules: undefined }
}
