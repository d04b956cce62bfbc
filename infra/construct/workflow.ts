import { Duration } from 'aws-cdk-lib'
import { PolicyStatement, Role, ServicePrincipal } from 'aws-cdk-lib/aws-iam'
import type { IFunction } from 'aws-cdk-lib/aws-lambda'
import {
  Choice,
  Condition,
  DefinitionBody,
  Errors,
  Fail,
  JitterType,
  JsonPath,
  Map as MapState,
  Pass,
  StateMachine,
  Succeed,
  type TaskStateBase,
  Timeout,
} from 'aws-cdk-lib/aws-stepfunctions'
import { LambdaInvoke } from 'aws-cdk-lib/aws-stepfunctions-tasks'
import { Construct } from 'constructs'
import { THROTTLED } from '../../shared/workflow/run.ts'
import { EXHAUSTED, OUT_OF_MEMORY_EXIT } from '../../shared/workflow/state/mitigations.ts'
import { except } from './exceptions.ts'
import { type Functions, STEP_TIMEOUT } from './functions.ts'

/** Creates the state machine: plan, rewrite each group, commit, housekeep, then repeat or finish. It only routes. */
export function createWorkflow(parent: Construct, functions: Functions, maxConcurrency: number): StateMachine {
  const scope = new Construct(parent, 'Workflow')
  const plan = task(scope, 'Plan', functions.plan)
  const commit = task(scope, 'Commit', functions.commit)
  const housekeep = task(scope, 'Housekeep', functions.housekeep)
  const finish = task(scope, 'Finish', functions.finish)

  const rewrite = task(scope, 'Rewrite', functions.rewrite, EXHAUSTED).addCatch(noteCrash(scope), {
    resultPath: '$.error',
  })
  const rewriteAll = new MapState(scope, 'Rewrite groups', {
    itemsPath: '$.groups',
    itemSelector: {
      run: { 'id.$': '$.run.id', 'table.$': '$.run.table' },
      'folder.$': '$.folder',
      'group.$': '$$.Map.Item.Value',
    },
    maxConcurrency,
    resultPath: '$.rewrites',
  }).itemProcessor(rewrite)

  for (const step of [plan, rewriteAll, commit, housekeep]) step.addCatch(finish, { resultPath: '$.error' })

  plan.next(
    new Choice(scope, 'Any groups?')
      .when(Condition.booleanEquals('$.hasGroups', true), rewriteAll.next(commit).next(housekeep))
      .otherwise(housekeep),
  )
  housekeep.next(new Choice(scope, 'Again?').when(Condition.booleanEquals('$.again', true), plan).otherwise(finish))
  finish.next(
    new Choice(scope, 'Any failure?')
      .when(
        Condition.isPresent('$.failure'),
        new Fail(scope, 'Failed', { error: 'Firn.RunFailed', causePath: JsonPath.stringAt('$.failure') }),
      )
      .otherwise(new Succeed(scope, 'Done')),
  )
  const stateMachine = new StateMachine(scope, 'StateMachine', {
    definitionBody: DefinitionBody.fromChainable(plan),
    // CDK's own grants would add every version and alias of each function.
    role: createRole(scope, functions).withoutPolicyUpdates(),
  })
  except(stateMachine, 'SF1', 'SF2')
  return stateMachine
}

/** Makes a crash that group's outcome, so that the Map goes on. Its cause could overflow the state, so it is dropped. */
function noteCrash(scope: Construct): Choice {
  const parameters = { 'group.$': '$.group', 'crash.$': '$.error.Error' }
  const isOutOfMemory = Condition.and(
    Condition.stringEquals('$.error.Error', OUT_OF_MEMORY_EXIT.error),
    Condition.isPresent('$.error.Cause'),
    Condition.or(...OUT_OF_MEMORY_EXIT.causes.map((cause) => Condition.stringMatches('$.error.Cause', `*${cause}*`))),
  )
  return new Choice(scope, 'Out of memory?')
    .when(
      isOutOfMemory,
      new Pass(scope, 'Note the lack of memory', { parameters: { ...parameters, isOutOfMemory: true } }),
    )
    .otherwise(new Pass(scope, 'Note the crash', { parameters }))
}

function createRole(scope: Construct, { plan, rewrite, commit, housekeep, finish }: Functions): Role {
  const role = new Role(scope, 'Role', { assumedBy: new ServicePrincipal('states.amazonaws.com') })
  const resources = [plan, rewrite, commit, housekeep, finish].map(({ functionArn }) => functionArn)
  role.addToPolicy(new PolicyStatement({ actions: ['lambda:InvokeFunction'], resources }))
  return role
}

/** Creates a step's task. Every step is idempotent, so every error but those in `final` is retried. */
function task(scope: Construct, id: string, lambdaFunction: IFunction, final?: string[]): TaskStateBase {
  const state = new LambdaInvoke(scope, id, {
    lambdaFunction,
    payloadResponseOnly: true,
    retryOnServiceExceptions: false,
    taskTimeout: Timeout.duration(STEP_TIMEOUT.plus(Duration.minutes(1))),
  })
  // The cap on runs leaves room for every step, but the account's other functions share its quota.
  state.addRetry({
    errors: [THROTTLED],
    interval: Duration.seconds(10),
    maxDelay: Duration.minutes(2),
    maxAttempts: 9,
    jitterStrategy: JitterType.FULL,
  })
  if (final) state.addRetry({ errors: final, maxAttempts: 0 })
  return state.addRetry({ errors: [Errors.ALL], interval: Duration.seconds(5), backoffRate: 4, maxAttempts: 2 })
}
