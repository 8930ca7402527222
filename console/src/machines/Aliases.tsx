import { Plus, Signpost } from "lucide-react";
import { useState } from "react";

import { call, isConflict } from "../api/client";
import type { DescribeStateMachineAliasResponse as Alias } from "../api/generated";
import { useAction, useApi, useWholeList } from "../api/hooks";
import { qualifier } from "../lib/arn";
import { Button, Checkbox, SelectField, TextField } from "../ui/controls";
import { type Closable, Dialog } from "../ui/Dialog";
import { Empty, Loaded, Notice } from "../ui/feedback";
import { PagedTable } from "../ui/Table";

const useAlias = (arn: string) => useApi("DescribeStateMachineAlias", { stateMachineAliasArn: arn }).data;

const routingText = ({ routingConfiguration }: Alias) =>
  routingConfiguration
    .map((route) => `Version ${qualifier(route.stateMachineVersionArn)} (${route.weight}%)`)
    .join(", ");

/** It holds the alias as it was shown, and outlasts any refresh of the list. */
type OpenDialog = { kind: "edit"; alias?: Alias } | { kind: "delete"; alias: Alias };

export function Aliases({ arn }: { arn: string }) {
  const [open, setOpen] = useState<OpenDialog>();
  const close = () => setOpen(undefined);
  const query = useWholeList(
    "ListStateMachineAliases",
    { stateMachineArn: arn },
    (page) => page.stateMachineAliases,
  );
  const create = (
    <Button icon={Plus} aria-haspopup="dialog" onClick={() => setOpen({ kind: "edit" })}>
      Create an alias
    </Button>
  );
  const list = (
    <Loaded query={query}>
      {(aliases) =>
        aliases.length === 0 ? (
          <Empty icon={Signpost} title="No aliases" action={create}>
            An alias is a name that sends new executions to a version, or splits them between two.
          </Empty>
        ) : (
          <div className="stack">
            <div className="row spread">
              <p className="muted">An alias sends new executions to a version, or splits them between two.</p>
              {create}
            </div>
            <PagedTable
              label="Aliases"
              rows={aliases.map(({ stateMachineAliasArn }) => stateMachineAliasArn)}
              keyOf={String}
              columns={[
                { title: "Name", kind: "main", cell: qualifier },
                { title: "Routes to", cell: (alias) => <Routing arn={alias} /> },
                {
                  title: "Actions",
                  kind: "actions",
                  cell: (alias) => <Actions arn={alias} onOpen={setOpen} />,
                },
              ]}
            />
          </div>
        )
      }
    </Loaded>
  );
  return (
    <>
      {list}
      {open?.kind === "edit" && <AliasDialog machineArn={arn} alias={open.alias} onClose={close} />}
      {open?.kind === "delete" && <DeleteDialog alias={open.alias} onClose={close} />}
    </>
  );
}

function Routing({ arn }: { arn: string }) {
  const alias = useAlias(arn);
  return (
    <>
      {alias && routingText(alias)} <small>{alias?.description}</small>
    </>
  );
}

function Actions({ arn, onOpen }: { arn: string; onOpen: (dialog: OpenDialog) => void }) {
  const alias = useAlias(arn);
  const button = (kind: OpenDialog["kind"], label: string) => (
    <Button isSmall aria-haspopup="dialog" disabled={!alias} onClick={() => alias && onOpen({ kind, alias })}>
      {label}
    </Button>
  );
  return (
    <span className="row tight">
      {button("edit", "Edit")}
      {button("delete", "Delete")}
    </span>
  );
}

/** Changes an alias only as it was shown. If someone came first, it shows their change and asks again. */
function useAliasChange(
  shown: Alias | undefined,
  show: (latest: Alias) => void,
  change: () => Promise<unknown>,
  onDone: () => void,
) {
  const [opened] = useState(shown);
  const [isAgreed, setIsAgreed] = useState(true);
  const action = useAction(
    async () => {
      try {
        await change();
        return true;
      } catch (error) {
        if (!shown || !isConflict(error)) throw error;
        show(await call("DescribeStateMachineAlias", { stateMachineAliasArn: shown.stateMachineAliasArn }));
        setIsAgreed(false);
        return false;
      }
    },
    (isDone) => isDone && onDone(),
  );
  const conflict = opened && shown && shown !== opened && (
    <>
      <Notice tone="danger" title={`Someone has changed ${shown.name} since you opened this`}>
        It routed to {routingText(opened)}, and now routes to {routingText(shown)}.
        {shown.description !== opened.description && ` Its description is now “${shown.description ?? ""}”.`}
      </Notice>
      <Checkbox label="Go ahead all the same" checked={isAgreed} onChange={setIsAgreed} />
    </>
  );
  return { action, conflict, isAgreed };
}

function DeleteDialog({ alias, onClose }: { alias: Alias } & Closable) {
  const [shown, setShown] = useState(alias);
  const { stateMachineAliasArn, updateDate } = shown;
  const { action, conflict, isAgreed } = useAliasChange(
    shown,
    setShown,
    () => call("DeleteStateMachineAlias", { stateMachineAliasArn, expectedUpdateDate: updateDate }),
    onClose,
  );
  return (
    <Dialog
      title={`Delete ${alias.name}`}
      description="Starts through this alias will fail. Its versions stay."
      submit={{ label: "Delete", action, isDangerous: true, isDisabled: !isAgreed }}
      onClose={onClose}
    >
      {conflict}
    </Dialog>
  );
}

function AliasDialog({ machineArn, alias, onClose }: { machineArn: string; alias?: Alias } & Closable) {
  const versions = useWholeList(
    "ListStateMachineVersions",
    { stateMachineArn: machineArn },
    (page) => page.stateMachineVersions,
  ).data;
  const options = (versions ?? []).map(
    ({ stateMachineVersionArn: arn }) => [arn, `Version ${qualifier(arn)}`] as const,
  );
  const [shown, setShown] = useState(alias);
  const [main, other] = shown?.routingConfiguration ?? [];
  // A field that is left alone shows the alias's value, and so keeps a change of someone else's.
  const [name, setName] = useState("");
  const [description = shown?.description ?? "", setDescription] = useState<string>();
  const [first = main?.stateMachineVersionArn ?? "", setFirst] = useState<string>();
  const [second = other?.stateMachineVersionArn ?? "", setSecond] = useState<string>();
  const [share = String(other?.weight ?? 10), setShare] = useState<string>();
  // The newest version is chosen once, so that a later one does not take its place unseen.
  if (!first && options[0]) setFirst(options[0][0]);
  const routingConfiguration = [
    { stateMachineVersionArn: first, weight: second ? 100 - Number(share) : 100 },
    ...(second ? [{ stateMachineVersionArn: second, weight: Number(share) }] : []),
  ];
  const save = (): Promise<unknown> =>
    shown
      ? call("UpdateStateMachineAlias", {
          stateMachineAliasArn: shown.stateMachineAliasArn,
          description,
          routingConfiguration,
          expectedUpdateDate: shown.updateDate,
        })
      : call("CreateStateMachineAlias", { name, description, routingConfiguration });
  const { action, conflict, isAgreed } = useAliasChange(shown, setShown, save, onClose);
  return (
    <Dialog
      title={alias ? `Edit ${alias.name}` : "Create an alias"}
      submit={{ label: "Save", action, isDisabled: !first || !isAgreed }}
      onClose={onClose}
    >
      {conflict}
      {versions?.length === 0 && (
        <Notice tone="warning">Publish a version first, on the Versions tab.</Notice>
      )}
      {!alias && <TextField label="Name" required value={name} onChange={setName} />}
      <TextField label="Description" value={description} onChange={setDescription} />
      <SelectField label="Version" options={options} value={first} onChange={setFirst} />
      <SelectField
        label="Second version"
        options={[["", "None"], ...options]}
        value={second}
        onChange={setSecond}
      />
      {second && (
        <TextField
          label="Its share, in percent"
          type="number"
          min={0}
          max={100}
          required
          value={share}
          onChange={setShare}
        />
      )}
    </Dialog>
  );
}
