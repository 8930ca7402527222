import { useState } from "react";

import { call, isConflict } from "../api/client";
import type { DescribeStateMachineResponse, StateMachineType } from "../api/generated";
import { useAction } from "../api/hooks";
import { Diff } from "../machines/Diff";
import { Section } from "../ui/Code";
import { Checkbox, TextField } from "../ui/controls";
import { type Closable, Dialog } from "../ui/Dialog";
import { Notice } from "../ui/feedback";
import { isSameRevision, type Revision } from "./drafts";

interface Props extends Closable {
  definition: string;
  isYaml: boolean;
  onSaved: (arn: string) => void;
}

const AS_JSON = "It is stored as JSON, which has no comments.";

function RoleField(props: { value: string; onChange: (role: string) => void }) {
  const hint = "Its policy on the server limits the machine's tasks.";
  return <TextField label="Role" hint={hint} required {...props} />;
}

export function CreateDialog(props: Props & { type: StateMachineType; roleArn: string }) {
  const { definition, type } = props;
  const [name, setName] = useState("");
  const [roleArn, setRoleArn] = useState(props.roleArn);
  const [publish, setPublish] = useState(false);
  const action = useAction(
    () => call("CreateStateMachine", { name, definition, type, roleArn, publish }),
    ({ stateMachineArn }) => props.onSaved(stateMachineArn),
  );
  return (
    <Dialog
      title="Create a state machine"
      description={`Its type is ${type === "EXPRESS" ? "Express" : "Standard"}, for good. ${props.isYaml ? AS_JSON : ""}`}
      submit={{ label: "Create", action }}
      onClose={props.onClose}
    >
      <TextField label="Name" required value={name} onChange={setName} />
      <RoleField value={roleArn} onChange={setRoleArn} />
      <Checkbox label="Publish it as a version" checked={publish} onChange={setPublish} />
    </Dialog>
  );
}

export function SaveDialog(props: Props & { machine: DescribeStateMachineResponse; base: Revision }) {
  const { machine, base, definition } = props;
  const { stateMachineArn } = machine;
  /** The only revision that saving may replace. */
  const [shown, setShown] = useState<Revision>(machine);
  const [isAgreed, setIsAgreed] = useState(false);
  const [typedRole, setTypedRole] = useState<string>();
  const [publish, setPublish] = useState(false);
  const isInConflict = !isSameRevision(shown, base);

  /** False if there is first a change to show. */
  async function save(): Promise<boolean> {
    const latest = await call("DescribeStateMachine", { stateMachineArn });
    // An unchanged role needs no permission to pass it.
    const roleArn = typedRole === latest.roleArn ? undefined : typedRole;
    const isSavedAlready =
      latest.definition === definition && latest.roleArn === (typedRole ?? shown.roleArn);
    if (!isSameRevision(latest, shown) && !isSavedAlready) {
      setShown(latest);
      setIsAgreed(false);
      return false;
    }
    const expectedRevisionId = latest.revisionId ?? "INITIAL";
    try {
      await call("UpdateStateMachine", { stateMachineArn, definition, roleArn, publish, expectedRevisionId });
      return true;
    } catch (error) {
      if (!isConflict(error)) throw error;
      return save();
    }
  }
  const action = useAction(save, (isSaved) => isSaved && props.onSaved(stateMachineArn));
  return (
    <Dialog
      title={`Save ${machine.name}`}
      description={`Running executions keep the definition that they started with. ${props.isYaml ? AS_JSON : ""}`}
      isWide={isInConflict}
      submit={{ label: "Save", action, isDangerous: isInConflict, isDisabled: isInConflict && !isAgreed }}
      onClose={props.onClose}
    >
      {isInConflict && (
        <>
          <Notice tone="danger" title="Someone has changed this machine since you began">
            Nothing has been saved. To keep their change, cancel and make it in your text too.
            {shown.roleArn !== base.roleArn && ` Its role was ${base.roleArn}, and is now ${shown.roleArn}.`}
          </Notice>
          <Checkbox label="Replace their definition with mine" checked={isAgreed} onChange={setIsAgreed} />
          <div className="halves">
            <Section title="What they changed">
              <Diff label="Their changes" from={base.definition} to={shown.definition} />
            </Section>
            <Section title="What saving would change">
              <Diff from={shown.definition} to={definition} />
            </Section>
          </div>
        </>
      )}
      <RoleField value={typedRole ?? shown.roleArn} onChange={setTypedRole} />
      <Checkbox label="Publish it as a version" checked={publish} onChange={setPublish} />
    </Dialog>
  );
}
