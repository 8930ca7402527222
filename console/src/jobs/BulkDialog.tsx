import { RefreshCw } from "lucide-react";
import { useState } from "react";

import { call } from "../api/client";
import type { BulkAction, ExecutionStatus, FoundExecution } from "../api/generated";
import { useAction } from "../api/hooks";
import { navigate, paths } from "../app/paths";
import { filterAsOfNow, type Search } from "../executions/filter";
import { machineOf, resourceName } from "../lib/arn";
import { formatNumber, plural, sentenceCase } from "../lib/format";
import { DestinationField } from "../redrive/DestinationField";
import { Button, Checkbox, Segmented, TextField } from "../ui/controls";
import { type Closable, Dialog } from "../ui/Dialog";
import { ActionError, Loading } from "../ui/feedback";
import { Facts } from "../ui/layout";
import { StatusBadge } from "../ui/Status";
import { Table } from "../ui/Table";
import { filterFacts } from "./filterFacts";
import { usePlan } from "./usePlan";

const ACTIONS = [
  ["REDRIVE", "Redrive those that ended badly"],
  ["STOP", "Stop those that are running"],
] as const;

const COUNTERS = [
  ["RUNNING", "running"],
  ["FAILED", "failed"],
  ["TIMED_OUT", "timedOut"],
  ["ABORTED", "aborted"],
] as const;

const SHOWN_PER_STATUS = 3;

export function BulkDialog({ search, onClose }: { search: Search } & Closable) {
  const [filter, setFilter] = useState(() => filterAsOfNow(search));
  const [kind, setKind] = useState<BulkAction>(filter.status === "RUNNING" ? "STOP" : "REDRIVE");
  const [wantsAborted, setWantsAborted] = useState(false);
  const [rate, setRate] = useState("10");
  const [onto, setOnto] = useState("");
  const plan = usePlan(kind, filter);
  const isRedrive = kind === "REDRIVE";
  const includeAborted = isRedrive && (wantsAborted || filter.status === "ABORTED");
  const shares = COUNTERS.map(([status, counter]) => ({ status, count: plan.counts?.[counter] ?? 0 })).filter(
    ({ status, count }) => count > 0 && (status !== "ABORTED" || includeAborted),
  );
  const total = shares.reduce((sum, { count }) => sum + count, 0);
  const request = {
    action: kind,
    filter,
    planId: plan.id,
    includeAborted,
    rate: Number(rate),
    ontoStateMachineArn: isRedrive && onto ? onto : undefined,
  };
  const action = useAction(
    () => call("StartBulkJob", request),
    ({ job }) => navigate(paths.job(job?.jobId ?? "")),
  );
  const label = `${sentenceCase(kind)}${plan.id ? ` ${plural(total, "execution")}` : ""}`;
  const abortedCount = plan.counts?.aborted ?? 0;
  function recount() {
    action.reset();
    setFilter({ ...filterAsOfNow(search) });
  }
  return (
    <Dialog
      title="Act on all matches"
      description={`A job on the server takes the executions counted here, and none that match later.${filter.stateMachineArn ? "" : " Express executions are not counted or taken."}`}
      isWide
      submit={{ label, action, isDangerous: !isRedrive, isDisabled: !plan.id || total === 0 }}
      onClose={onClose}
    >
      <Facts facts={filterFacts(filter)} />
      {!filter.status && <Segmented label="Action" options={ACTIONS} value={kind} onChange={setKind} />}
      <ActionError error={plan.error ?? null} />
      {(plan.id ?? plan.error) ? (
        <div className="row spread">
          <div className="row loose" role="group" aria-label="Matches">
            {shares.map(({ status, count }) => (
              <span key={status} className="row tight">
                <strong>{formatNumber(count)}</strong>
                <StatusBadge status={status} />
              </span>
            ))}
            {plan.id && total === 0 && `None to ${kind.toLowerCase()}.`}
          </div>
          <Button isSmall icon={RefreshCw} disabled={action.isPending} onClick={recount}>
            Count again
          </Button>
        </div>
      ) : (
        <Loading label={total > 0 ? `Counting: ${formatNumber(total)} so far` : "Counting"} />
      )}
      {plan.id && total > 0 && (
        <Sample found={plan.sample} statuses={shares.map(({ status }) => status)} total={total} />
      )}
      {plan.id && abortedCount > 0 && !filter.status && (
        <Checkbox
          label={`Also redrive ${plural(abortedCount, "execution")} that someone stopped`}
          checked={wantsAborted}
          onChange={setWantsAborted}
        />
      )}
      <div className="halves">
        {isRedrive && filter.stateMachineArn && (
          <DestinationField machineArn={machineOf(filter.stateMachineArn)} value={onto} onChange={setOnto} />
        )}
        <TextField
          label="Executions a second"
          type="number"
          step="any"
          required
          value={rate}
          onChange={setRate}
        />
      </div>
    </Dialog>
  );
}

function Sample(props: { found: FoundExecution[]; statuses: ExecutionStatus[]; total: number }) {
  const all = props.found.flatMap(({ execution, error }) => (execution ? [{ ...execution, error }] : []));
  const rows = props.statuses.flatMap((status) =>
    all.filter((row) => row.status === status).slice(0, SHOWN_PER_STATUS),
  );
  return (
    <>
      <Table
        label="A sample"
        rows={rows}
        keyOf={({ executionArn }) => executionArn}
        columns={[
          { title: "Execution", kind: "main", cell: ({ name }) => name },
          { title: "Machine", cell: ({ executionArn }) => resourceName(executionArn) },
          { title: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
          rows.some(({ error }) => error) && {
            title: "Error",
            kind: "optional",
            cell: ({ error }) => <span className="clipped">{error}</span>,
          },
        ]}
      />
      {props.total > rows.length && <small>And {formatNumber(props.total - rows.length)} more.</small>}
    </>
  );
}
