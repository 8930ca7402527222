import { useQuery } from "@tanstack/react-query";

import { call, isDenied, isMissing } from "../api/client";
import type { ExecutionListItem } from "../api/generated";
import { useAction } from "../api/hooks";
import { forEachExecution } from "../executions/forEachExecution";
import { qualifier, resourceName } from "../lib/arn";
import { plural } from "../lib/format";
import { useClientToken } from "../lib/hooks";
import { type Closable, Dialog } from "../ui/Dialog";
import { Loaded } from "../ui/feedback";
import { StatusBadge } from "../ui/Status";
import { Table } from "../ui/Table";

/** One that is gone, or is another team's, does not hold up the rest. */
async function planOf({ executionArn: arn, status }: ExecutionListItem, signal: AbortSignal) {
  try {
    return { arn, status, ...(await call("PlanRedrive", { executionArn: arn }, signal)) };
  } catch (error) {
    if (!isMissing(error) && !isDenied(error)) throw error;
    return { arn, status, isRedrivable: false, reason: (error as Error).message, openStates: [] };
  }
}

export function RedriveSeveralDialog({
  executions,
  onDone,
  onClose,
}: { executions: ExecutionListItem[]; onDone: () => void } & Closable) {
  const plans = useQuery({
    queryKey: ["plans", executions],
    queryFn: ({ signal }) => Promise.all(executions.map((execution) => planOf(execution, signal))),
    gcTime: 0,
  });
  const eligible = plans.data?.filter(({ isRedrivable }) => isRedrivable).map(({ arn }) => arn) ?? [];
  const clientToken = useClientToken();
  const action = useAction(
    () =>
      forEachExecution(eligible, (executionArn) => call("RedriveExecution", { executionArn, clientToken })),
    onDone,
  );
  return (
    <Dialog
      title={`Redrive ${plural(executions.length, "execution")}`}
      description="Every state that has finished keeps its result, and does not run again."
      isWide
      submit={{ label: `Redrive ${eligible.length}`, action, isDisabled: eligible.length === 0 }}
      onClose={onClose}
    >
      <Loaded query={plans}>
        {(rows) => (
          <Table
            label="What runs again"
            rows={rows}
            keyOf={({ arn }) => arn}
            columns={[
              { title: "Execution", kind: "main", cell: ({ arn }) => qualifier(arn) },
              { title: "Machine", kind: "optional", cell: ({ arn }) => resourceName(arn) },
              { title: "Was", cell: ({ status }) => <StatusBadge status={status} /> },
              {
                title: "Runs again",
                cell: ({ reason, openStates }) =>
                  reason
                    ? `Nothing: ${reason}`
                    : [...new Set(openStates.map(({ stateName }) => stateName))].join(", "),
              },
            ]}
          />
        )}
      </Loaded>
    </Dialog>
  );
}
