import { createApp, createStack } from '../stack.ts'

export interface Resource<Properties> {
  /** The logical id, which also serves as the resource's name. */
  id: string
  properties: Properties
  /** The folder of a function's code. */
  assetPath?: string
}

export type ResourcesOfType = <Properties>(type: string) => Resource<Properties>[]

interface TemplateResource {
  Type: string
  Properties: unknown
  Metadata?: Record<string, string>
}

/** Synthesizes the stack that `cdk deploy` would, with every reference replaced by the logical id that it names. */
export function synthesize(
  context: Record<string, unknown>,
  outdir: string,
  file?: Record<string, unknown>,
): ResourcesOfType {
  const app = createApp({
    outdir,
    // It takes seconds, and `cdk deploy` does it anyway.
    builtinCloudFormationValidation: false,
    context: { ...context, 'aws:cdk:disable-asset-staging': true, 'aws:cdk:enable-asset-metadata': true },
  })
  const { artifactId } = createStack(app, file)
  const resources: Record<string, TemplateResource> = app.synth().getStackArtifact(artifactId).template.Resources
  return <Properties>(type: string) =>
    Object.entries(resources)
      .filter(([, resource]) => resource.Type === type)
      .map(([id, resource]) => ({
        id,
        properties: JSON.parse(JSON.stringify(resource.Properties), resolveIntrinsic) as Properties,
        assetPath: resource.Metadata?.['aws:asset:path'],
      }))
}

function resolveIntrinsic(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value
  const intrinsic = value as { Ref?: string; 'Fn::GetAtt'?: string[]; 'Fn::Join'?: [string, string[]] }
  const join = intrinsic['Fn::Join']
  return intrinsic.Ref ?? intrinsic['Fn::GetAtt']?.[0] ?? join?.[1].join(join[0]) ?? value
}
