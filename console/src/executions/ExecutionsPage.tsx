import { useWholeList } from "../api/hooks";
import { useUrlQuery } from "../app/paths";
import { Page } from "../ui/layout";
import { ExecutionSearch } from "./ExecutionSearch";

export function ExecutionsPage() {
  const machines =
    useWholeList("ListStateMachines", { onlyVisible: true }, (page) => page.stateMachines).data ?? [];
  const options = machines
    .filter(({ type }) => type === "STANDARD")
    .map(({ stateMachineArn, name }) => [stateMachineArn, name] as const);
  return (
    <Page title="Executions">
      <ExecutionSearch machineArn={useUrlQuery().machine} machines={options} />
    </Page>
  );
}
