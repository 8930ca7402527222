import { Tag } from "lucide-react";
import { useState } from "react";

import { call, isConflict } from "../api/client";
import type { DescribeStateMachineResponse as Machine } from "../api/generated";
import { useAction, useApi, useWholeList } from "../api/hooks";
import { setQuery, useUrlQuery } from "../app/paths";
import { qualifier } from "../lib/arn";
import { Section } from "../ui/Code";
import { Button, Checkbox, SelectField, TextField } from "../ui/controls";
import { type Closable, ConfirmButton, Dialog } from "../ui/Dialog";
import { Empty, Loaded, Notice } from "../ui/feedback";
import { Time } from "../ui/layout";
import { PagedTable } from "../ui/Table";
import { Diff } from "./Diff";

export function Versions({ machine }: { machine: Machine }) {
  const arn = machine.stateMachineArn;
  const [isPublishing, setIsPublishing] = useState(false);
  const query = useWholeList(
    "ListStateMachineVersions",
    { stateMachineArn: arn },
    (page) => page.stateMachineVersions,
  );
  const publish = (
    <Button icon={Tag} aria-haspopup="dialog" onClick={() => setIsPublishing(true)}>
      Publish a version
    </Button>
  );
  const list = (
    <Loaded query={query}>
      {(versions) =>
        versions.length === 0 ? (
          <Empty icon={Tag} title="No versions" action={publish}>
            A version is a numbered copy of the definition that never changes.
          </Empty>
        ) : (
          <div className="stack">
            <div className="row spread">
              <p className="muted">A version is a numbered copy of the definition that never changes.</p>
              {publish}
            </div>
            <PagedTable
              label="Versions"
              pageSize={10}
              rows={versions.map(({ stateMachineVersionArn, creationDate }) => ({
                version: stateMachineVersionArn,
                creationDate,
              }))}
              keyOf={({ version }) => version}
              columns={[
                { title: "Version", cell: ({ version }) => qualifier(version) },
                {
                  title: "Description",
                  kind: "main",
                  cell: ({ version }) => <Description arn={version} />,
                },
                {
                  title: "Published",
                  kind: "optional",
                  cell: ({ creationDate }) => <Time at={creationDate} />,
                },
                {
                  title: "Actions",
                  kind: "actions",
                  cell: ({ version }) => (
                    <ConfirmButton
                      label="Delete"
                      isSmall
                      title={`Delete version ${qualifier(version)}`}
                      consequence="Its running executions go on."
                      perform={() => call("DeleteStateMachineVersion", { stateMachineVersionArn: version })}
                    />
                  ),
                },
              ]}
            />
            <Comparison
              arn={arn}
              numbers={versions.map(({ stateMachineVersionArn }) => qualifier(stateMachineVersionArn))}
            />
          </div>
        )
      }
    </Loaded>
  );
  const newest = query.data?.[0]?.stateMachineVersionArn;
  return (
    <>
      {list}
      {isPublishing && (
        <PublishDialog machine={machine} newest={newest} onClose={() => setIsPublishing(false)} />
      )}
    </>
  );
}

function Description({ arn }: { arn: string }) {
  return useApi("DescribeStateMachine", { stateMachineArn: arn }).data?.description;
}

function Comparison({ arn, numbers }: { arn: string; numbers: string[] }) {
  const { old = numbers[1] ?? numbers[0] ?? "", new: latest = "current" } = useUrlQuery();
  const request = (side: string) => ({ stateMachineArn: side === "current" ? arn : `${arn}:${side}` });
  const [before, after] = [
    useApi("DescribeStateMachine", request(old)),
    useApi("DescribeStateMachine", request(latest)),
  ];
  const options = [
    ["current", "Current definition"] as const,
    ...numbers.map((number) => [number, `Version ${number}`] as const),
  ];
  return (
    <Section title="Compare">
      <div className="row">
        <SelectField
          label="From"
          options={options}
          value={old}
          onChange={(value) => setQuery({ old: value })}
        />
        <SelectField
          label="To"
          options={options}
          value={latest}
          onChange={(value) => setQuery({ new: value })}
        />
      </div>
      <Loaded query={before}>
        {(from) => (
          <Loaded query={after}>{(to) => <Diff from={from.definition} to={to.definition} />}</Loaded>
        )}
      </Loaded>
    </Section>
  );
}

/** It publishes the revision that it shows, and no later one. */
function PublishDialog({
  machine,
  newest,
  onClose,
}: { machine: Machine; newest: string | undefined } & Closable) {
  const { stateMachineArn } = machine;
  const [shown, setShown] = useState(machine);
  const [isAgreed, setIsAgreed] = useState(true);
  const [opened] = useState(machine);
  const [description, setDescription] = useState("");
  const published = useApi("DescribeStateMachine", newest ? { stateMachineArn: newest } : undefined).data;
  const isPublished = published !== undefined && published.revisionId === shown.revisionId;
  const wasOvertaken = shown !== opened;
  async function publish(): Promise<boolean> {
    const request = {
      stateMachineArn,
      revisionId: shown.revisionId ?? "INITIAL",
      description: description || undefined,
    };
    try {
      await call("PublishStateMachineVersion", request);
      return true;
    } catch (error) {
      if (!isConflict(error)) throw error;
      setShown(await call("DescribeStateMachine", { stateMachineArn }));
      setIsAgreed(false);
      return false;
    }
  }
  const action = useAction(publish, (isDone) => isDone && onClose());
  return (
    <Dialog
      title="Publish a version"
      isWide={wasOvertaken || (newest !== undefined && !isPublished)}
      submit={{
        label: "Publish",
        action,
        isDisabled: !isAgreed || isPublished,
      }}
      onClose={onClose}
    >
      {wasOvertaken && (
        <Notice tone="danger" title="Someone has changed this machine since you opened this">
          Nothing has been published.
        </Notice>
      )}
      {wasOvertaken && !isPublished && (
        <Checkbox label="Publish it with their change" checked={isAgreed} onChange={setIsAgreed} />
      )}
      {isPublished && (
        <Notice tone="info">This definition is version {qualifier(newest ?? "")} already.</Notice>
      )}
      <TextField label="Description" value={description} onChange={setDescription} />
      {!isPublished && (published ?? wasOvertaken) && (
        <Section title={newest ? `Changes since version ${qualifier(newest)}` : "What they changed"}>
          <Diff from={(published ?? opened).definition} to={shown.definition} />
        </Section>
      )}
    </Dialog>
  );
}
