/** An ARN is arn:partition:states:region:account:kind:name, and then what the kind adds. */
const part = (arn: string, index: number): string | undefined => arn.split(":")[index];

/** Of a machine or an activity; or of the machine that a version, alias, execution or Map Run belongs to. */
export const resourceName = (arn: string): string => part(arn, 6)?.split("/")[0] ?? arn;

/** A version's number, or the name of an alias or an execution. */
export const qualifier = (arn: string): string => part(arn, 7) ?? arn;

export const isExpressExecution = (arn: string): boolean => part(arn, 5) === "express";

export const mapRunLabel = (arn: string): string => part(arn, 6)?.split("/")[1] ?? "";

/** The machine that a version, alias, execution or Map Run belongs to. */
export function machineOf(arn: string): string {
  return [...arn.split(":").slice(0, 5), "stateMachine", resourceName(arn)].join(":");
}
