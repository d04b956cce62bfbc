// `iceberg-firn/cdk`. What is exported here is promised for good.
export { Firn } from '../infra/construct/firn.ts'
export type { FirnCatalog, FirnProps } from '../infra/construct/props.ts'
