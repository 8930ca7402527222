import { Play, RotateCw, CircleStop } from "lucide-react";
import { useMemo, useState } from "react";
import { Link } from "wouter";

import type { DescribeExecutionResponse } from "../api/generated";
import { useApi } from "../api/hooks";
import { paths } from "../app/paths";
import { machineOf, qualifier, resourceName } from "../lib/arn";
import { formatNumber } from "../lib/format";
import { isObject, parseJson } from "../lib/json";
import { StartDialog } from "../machines/StartDialog";
import { ChildNotice, ExpressChildPage, isExpressChild } from "../map-runs/ChildPage";
import { RedriveDialog } from "../redrive/RedriveDialog";
import { Button } from "../ui/controls";
import { DialogButton } from "../ui/Dialog";
import { Loaded } from "../ui/feedback";
import { Duration, Facts, Page, Time } from "../ui/layout";
import { StatusBadge } from "../ui/Status";
import { StopDialog } from "./StopDialog";
import { type LiveTrace, useTrace } from "./useTrace";
import { Workbench } from "./Workbench";

/** AWS's convention for naming a nested workflow's parent. */
const PARENT_FIELD = "AWS_STEP_FUNCTIONS_STARTED_BY_EXECUTION_ID";

export function ExecutionPage({ arn }: { arn: string }) {
  return isExpressChild(arn) ? <ExpressChildPage arn={arn} /> : <TracedPage arn={arn} />;
}

function TracedPage({ arn }: { arn: string }) {
  const live = useTrace(arn);
  const { status, redrives } = live.trace;
  const query = useApi(
    "DescribeExecution",
    { executionArn: arn },
    { revision: `${status} ${redrives.length}` },
  );
  return <Loaded query={query}>{(execution) => <Execution execution={execution} live={live} />}</Loaded>;
}

function Execution({ execution, live }: { execution: DescribeExecutionResponse; live: LiveTrace }) {
  const { executionArn: arn, status, mapRunArn, input } = execution;
  // The dialog outlives its button, so that what was typed survives someone else's redrive.
  const [isRedriving, setIsRedriving] = useState(false);
  const machineArn = machineOf(arn);
  const parsed = useMemo(() => parseJson(input), [input]);
  const parentArn = isObject(parsed) ? parsed[PARENT_FIELD] : undefined;
  const trail: [string, string][] = [
    ["State machines", paths.machines],
    [resourceName(arn), paths.machine(machineArn)],
  ];
  if (mapRunArn) trail.push(["Map Run", paths.mapRun(mapRunArn)]);
  const actions = (
    <>
      {!mapRunArn && (
        <DialogButton label="Start again" icon={Play}>
          {(close) => (
            <StartDialog
              arn={execution.stateMachineAliasArn ?? execution.stateMachineVersionArn ?? machineArn}
              input={input}
              onClose={close}
            />
          )}
        </DialogButton>
      )}
      {status === "RUNNING" && (
        <DialogButton label="Stop" icon={CircleStop}>
          {(close) => <StopDialog arns={[arn]} onClose={close} />}
        </DialogButton>
      )}
      {status !== "RUNNING" && status !== "SUCCEEDED" && !mapRunArn && (
        <Button aria-haspopup="dialog" icon={RotateCw} tone="primary" onClick={() => setIsRedriving(true)}>
          Redrive from failure
        </Button>
      )}
      {isRedriving && <RedriveDialog arn={arn} onClose={() => setIsRedriving(false)} />}
    </>
  );
  return (
    <Page
      title={execution.name}
      trail={trail}
      badge={<StatusBadge status={status} />}
      arn={arn}
      actions={actions}
      isFull
    >
      <Facts
        facts={{
          Started: <Time at={execution.startDate} />,
          Duration: <Duration from={execution.startDate} to={execution.stopDate} />,
          Redrives: formatNumber(execution.redriveCount),
          "Last redrive": execution.redriveDate !== undefined && <Time at={execution.redriveDate} />,
          Version: execution.stateMachineVersionArn && qualifier(execution.stateMachineVersionArn),
          Alias: execution.stateMachineAliasArn && qualifier(execution.stateMachineAliasArn),
          Parent: typeof parentArn === "string" && (
            <Link href={paths.execution(parentArn)}>{qualifier(parentArn)}</Link>
          ),
        }}
      />
      <ChildNotice child={execution} />
      <Workbench execution={execution} live={live} />
    </Page>
  );
}
