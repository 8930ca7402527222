import { History } from "lucide-react";
import { type ReactNode, useState } from "react";

import { isMissing } from "../api/client";
import { REFRESH_MS, useApi } from "../api/hooks";
import { paths } from "../app/paths";
import { machineOf, qualifier, resourceName } from "../lib/arn";
import { LinkButton } from "../ui/controls";
import { Empty, Loaded, LoadError } from "../ui/feedback";
import { Page } from "../ui/layout";

/** Shows an Express execution's page once its history can be read, and until then why it may be missing. */
export function WhenKept({ arn, children }: { arn: string; children: ReactNode }) {
  const query = useApi(
    "DescribeExecution",
    { executionArn: arn },
    { refetchInterval: ({ state }) => (state.data ? false : REFRESH_MS) },
  );
  // A query with no data forgets its error each time that it asks again.
  const [lastError, setLastError] = useState(query.error);
  if (query.error && query.error !== lastError) setLastError(query.error);
  const error = query.isPending ? lastError : query.error;
  if (error && query.isPending && !isMissing(error))
    return <LoadError error={error} onRetry={() => void query.refetch()} />;
  if (!isMissing(error)) return <Loaded query={query}>{() => children}</Loaded>;
  const machinePath = paths.machine(machineOf(arn));
  const trail: [string, string][] = [
    ["State machines", paths.machines],
    [resourceName(arn), machinePath],
  ];
  return (
    <Page title={qualifier(arn)} trail={trail} arn={arn}>
      <Empty
        icon={History}
        title="There is no history of this run"
        action={<LinkButton to={machinePath}>See which runs are kept</LinkButton>}
      >
        If it is still running and will be kept, it appears here when it ends. Otherwise its machine's history
        was off, or kept only failures; or it is over a week old, or past the retention; or its node stopped
        or lost the database before writing it.
      </Empty>
    </Page>
  );
}
