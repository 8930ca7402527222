import { useWholeList } from "../api/hooks";
import { useUrlQuery } from "../app/paths";
import { machineOf } from "../lib/arn";
import { Page } from "../ui/layout";
import { ExecutionSearch } from "./ExecutionSearch";

const EXPRESS_NOTE =
  "An Express run is here only once it has ended, and only if its machine keeps it. Some keep none, or only failures.";

export function ExecutionsPage() {
  const machines =
    useWholeList("ListStateMachines", { onlyVisible: true }, (page) => page.stateMachines).data ?? [];
  const { machine: chosen } = useUrlQuery();
  const express = machines.filter(({ type }) => type === "EXPRESS");
  const isExpress = express.some(({ stateMachineArn }) => stateMachineArn === machineOf(chosen ?? ""));
  const options = machines.map(({ stateMachineArn, name }) => [stateMachineArn, name] as const);
  return (
    <Page title="Executions">
      <ExecutionSearch
        machineArn={chosen}
        isExpress={isExpress}
        machines={options}
        note={!chosen && express.length > 0 && EXPRESS_NOTE}
      />
    </Page>
  );
}
