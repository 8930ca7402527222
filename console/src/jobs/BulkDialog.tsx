import { useState } from "react";

import { call } from "../api/client";
import type { BulkAction } from "../api/generated";
import { useAction } from "../api/hooks";
import { navigate, paths } from "../app/paths";
import { filterAsOfNow, type Search } from "../executions/filter";
import { useClientToken } from "../lib/hooks";
import { DestinationField } from "../redrive/DestinationField";
import { Segmented, TextField } from "../ui/controls";
import { type Closable, Dialog } from "../ui/Dialog";
import { Facts } from "../ui/layout";
import { filterFacts } from "./filterFacts";

const ACTIONS = [
  ["REDRIVE", "Redrive those that ended badly"],
  ["STOP", "Stop those that are running"],
] as const;

export function BulkDialog({ search, onClose }: { search: Search } & Closable) {
  const [filter] = useState(() => filterAsOfNow(search));
  const [kind, setKind] = useState<BulkAction>(filter.status === "RUNNING" ? "STOP" : "REDRIVE");
  const [rate, setRate] = useState("10");
  const [onto, setOnto] = useState("");
  const request = {
    action: kind,
    filter,
    rate: Number(rate),
    ontoStateMachineArn: kind === "REDRIVE" && onto ? onto : undefined,
    clientToken: useClientToken(),
  };
  const action = useAction(
    () => call("StartBulkJob", request),
    ({ job }) => navigate(paths.job(job?.jobId ?? "")),
  );
  return (
    <Dialog
      title="Act on all matches"
      description="This starts a job on the server, which takes every match, on all pages."
      submit={{ label: "Start the job", action, isDangerous: kind === "STOP" }}
      onClose={onClose}
    >
      <Facts facts={filterFacts(filter)} />
      <Segmented label="Action" options={ACTIONS} value={kind} onChange={setKind} />
      {kind === "REDRIVE" && filter.stateMachineArn && (
        <DestinationField machineArn={filter.stateMachineArn} value={onto} onChange={setOnto} />
      )}
      <TextField
        label="Executions a second"
        type="number"
        step="any"
        required
        value={rate}
        onChange={setRate}
      />
    </Dialog>
  );
}
