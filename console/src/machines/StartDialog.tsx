import { useState } from "react";
import { Link } from "wouter";

import { ApiError, call, isOutage } from "../api/client";
import { useAction, useWholeList } from "../api/hooks";
import { navigate, paths } from "../app/paths";
import { runExpress } from "../express/runExpress";
import { machineOf, qualifier, resourceName } from "../lib/arn";
import { prettyJson } from "../lib/json";
import { saved } from "../lib/storage";
import { Failure, Payload } from "../ui/Code";
import { JsonField, SelectField, TextField } from "../ui/controls";
import { type Closable, Dialog } from "../ui/Dialog";
import { Loading, Notice } from "../ui/feedback";
import { StatusBadge } from "../ui/Status";

const RECENT_INPUTS_MAX = 8;
const REMEMBERED_LENGTH_MAX = 20_000;

function reveal(element: HTMLElement | null): void {
  element?.scrollIntoView({ block: "nearest" });
}

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
function randomName(): string {
  const words = [...crypto.getRandomValues(new Uint32Array(4))];
  return words.map((word) => word.toString(16).padStart(8, "0")).join("-");
}

const isNameTaken = (error: unknown) => error instanceof ApiError && error.type === "ExecutionAlreadyExists";

const labelOf = (arn: string) => `${/^\d+$/.test(qualifier(arn)) ? "Version" : "Alias"} ${qualifier(arn)}`;

/** `arn` is a machine's, or that of the version or alias to offer first. */
export function StartDialog({
  arn: offered,
  isExpress,
  input: given,
  onClose,
}: { arn: string; isExpress?: boolean; input?: string } & Closable) {
  const arn = machineOf(offered);
  const memory = saved<string[]>("localStorage", `inputs:${arn}`);
  const recent = memory.read() ?? [];
  const [input, setInput] = useState(given === undefined ? (recent[0] ?? "{}") : prettyJson(given));
  /** Stays on offer when a recent input takes its place. */
  const [typed, setTyped] = useState<string>();
  const [name, setName] = useState("");
  const [stateMachineArn, setStateMachineArn] = useState(offered);
  // Every try has the same name, so that the server refuses to run a second.
  const [generatedName] = useState(randomName);
  /** The first request that had no answer. */
  const [inDoubt, setInDoubt] = useState<string>();
  const aliases =
    useWholeList("ListStateMachineAliases", { stateMachineArn: arn }, (page) => page.stateMachineAliases)
      .data ?? [];
  const versions =
    useWholeList("ListStateMachineVersions", { stateMachineArn: arn }, (page) => page.stateMachineVersions)
      .data ?? [];
  // What is chosen stays on show, even if it is gone or cannot be listed.
  const targets = new Set([
    ...aliases.map((alias) => alias.stateMachineAliasArn),
    ...versions.map((version) => version.stateMachineVersionArn),
    offered,
    stateMachineArn,
  ]);
  targets.delete(arn);
  const pageOf = (execution: string) =>
    paths.execution(`${arn.replace(":stateMachine:", ":execution:")}:${execution}`);

  async function start() {
    if (input.length <= REMEMBERED_LENGTH_MAX)
      memory.write([...new Set([input, ...recent])].slice(0, RECENT_INPUTS_MAX));
    const request = { stateMachineArn, name: name || generatedName, input: input.trim() || "{}" };
    try {
      if (isExpress) return await runExpress({ ...request, name: name || undefined });
      await call("StartExecution", request);
    } catch (error) {
      if (isOutage(error)) setInDoubt(inDoubt ?? JSON.stringify(request));
      const hasStarted = isNameTaken(error) && !name && inDoubt === JSON.stringify(request);
      if (!hasStarted) throw error;
    }
    navigate(pageOf(request.name));
  }
  const action = useAction(start);
  const { name: triedName } = JSON.parse(inDoubt ?? "{}") as { name?: string };
  const outcome = action.data;
  return (
    <Dialog
      title={`Start ${resourceName(arn)}`}
      description={
        isExpress &&
        "Its graph opens when it ends. Its history is stored for up to a week, with its payloads."
      }
      isWide
      submit={{ label: "Start", action }}
      onClose={onClose}
    >
      <JsonField
        label="Input"
        rows={10}
        value={input}
        onChange={(text) => {
          setInput(text);
          setTyped(text);
        }}
      />
      {recent.length > 0 && (
        <SelectField
          label="Recent inputs"
          hint="Kept in this browser."
          options={[
            ["", "Choose one"],
            ...(typed && typed !== input && !recent.includes(typed)
              ? [[typed, "What you typed"] as const]
              : []),
            ...recent.map((text) => [text, text.replace(/\s+/g, " ").slice(0, 80)] as const),
          ]}
          value={recent.includes(input) ? input : ""}
          onChange={(text) => text && setInput(text)}
        />
      )}
      <TextField label="Name" placeholder="Generated if left empty" value={name} onChange={setName} />
      {targets.size > 0 && (
        <SelectField
          label="Run"
          options={[
            [arn, "The current definition"],
            ...[...targets].map((target) => [target, labelOf(target)] as const),
          ]}
          value={stateMachineArn}
          onChange={setStateMachineArn}
        />
      )}
      {triedName && (
        <Notice tone="warning" title="An earlier try had no answer">
          {isExpress ? (
            "It may have run. Express cannot tell, so Start runs it once more."
          ) : (
            <>
              It may have started, as <Link href={pageOf(triedName)}>{triedName}</Link>. Unless you change the
              name, Start will not run a second.
            </>
          )}
        </Notice>
      )}
      {isExpress && action.isPending && <Loading label="Running" />}
      {outcome && (
        <div className="stack" role="status" ref={reveal}>
          <Notice tone="warning">It ran, but its history cannot be read. This is its outcome.</Notice>
          <StatusBadge status={outcome.status} />
          {outcome.status !== "SUCCEEDED" && <Failure error={outcome.error} cause={outcome.cause} />}
          <Payload title="Output" text={outcome.output} />
        </div>
      )}
    </Dialog>
  );
}
