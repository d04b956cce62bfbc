// The names of the custom resources, which the construct and the handler share.
export const GUARD_TYPE = 'Custom::FirnGuard'
export const RECORD_TYPE = 'Custom::FirnRecord'
