import { ApiError, call } from "../api/client";
import type { StartSyncExecutionRequest, StartSyncExecutionResponse } from "../api/generated";
import { navigate, paths } from "../app/paths";

/** The server says so before anything runs. */
const isMidUpgrade = (error: unknown) =>
  error instanceof ApiError &&
  error.type === "ValidationException" &&
  error.message.startsWith("keepHistory needs every node upgraded");

/** Opens the run's page. If its history cannot be read, gives the outcome, which would otherwise be lost. */
export async function runExpress(
  request: StartSyncExecutionRequest,
): Promise<StartSyncExecutionResponse | undefined> {
  let outcome;
  try {
    outcome = await call("StartSyncExecution", { ...request, keepHistory: true });
  } catch (error) {
    if (isMidUpgrade(error)) return call("StartSyncExecution", request);
    throw error;
  }
  try {
    await call("DescribeExecution", { executionArn: outcome.executionArn });
  } catch {
    return outcome;
  }
  navigate(paths.execution(outcome.executionArn));
}
