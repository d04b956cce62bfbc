// Together these keep an execution inside Step Functions' 25,000 history events, even if every retry is used.
export const MAX_GROUPS_PER_ROUND = 50
export const MAX_ROUNDS = 8
