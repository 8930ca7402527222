import { useState } from "react";

import { call } from "../api/client";
import { useAction } from "../api/hooks";
import { forEachExecution } from "../executions/forEachExecution";
import { qualifier, resourceName } from "../lib/arn";
import { plural } from "../lib/format";
import { TextField } from "../ui/controls";
import { type Closable, Dialog } from "../ui/Dialog";
import { Table } from "../ui/Table";

export function StopDialog({
  arns,
  onClose,
  onDone = onClose,
}: { arns: string[]; onDone?: () => void } & Closable) {
  const [cause, setCause] = useState("");
  const stop = (executionArn: string) => call("StopExecution", { executionArn, cause: cause || undefined });
  const action = useAction(() => forEachExecution(arns, stop), onDone);
  return (
    <Dialog
      title={`Stop ${arns.length === 1 ? qualifier(arns[0] ?? "") : plural(arns.length, "execution")}`}
      description="A call that is out may still take effect. A stopped execution can be redriven."
      submit={{ label: "Stop", action, isDangerous: true }}
      onClose={onClose}
    >
      <Table
        label="What is stopped"
        rows={arns}
        keyOf={(arn) => arn}
        columns={[
          { title: "Execution", kind: "main", cell: qualifier },
          { title: "Machine", cell: resourceName },
        ]}
      />
      <TextField
        label="Cause"
        hint="Optional. It is kept in the history."
        value={cause}
        onChange={setCause}
      />
    </Dialog>
  );
}
