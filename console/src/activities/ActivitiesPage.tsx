import { Plus } from "lucide-react";
import { useState } from "react";

import { call } from "../api/client";
import { useAction, useWholeList } from "../api/hooks";
import { CopyButton, TextField } from "../ui/controls";
import { type Closable, ConfirmButton, Dialog, DialogButton } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/feedback";
import { Page, Time } from "../ui/layout";
import { PagedTable } from "../ui/Table";

export function ActivitiesPage() {
  const query = useWholeList("ListActivities", { onlyVisible: true }, (page) => page.activities);
  const create = (
    <DialogButton label="Create an activity" icon={Plus} tone="primary">
      {(close) => <CreateDialog onClose={close} />}
    </DialogButton>
  );
  return (
    <Page title="Activities" actions={create}>
      <Loaded query={query}>
        {(activities) =>
          activities.length === 0 ? (
            <Empty title="No activities">
              An activity is a queue of tasks for your own workers. Create one, and use its ARN as a Task's
              Resource.
            </Empty>
          ) : (
            <PagedTable
              label="Activities"
              rows={activities}
              keyOf={({ name }) => name}
              columns={[
                { title: "Name", kind: "main", cell: ({ name }) => name },
                {
                  title: "ARN",
                  kind: "optional",
                  cell: ({ name, activityArn }) => (
                    <span className="row tight">
                      <code>{activityArn}</code>
                      <CopyButton text={activityArn} label={`Copy the ARN of ${name}`} />
                    </span>
                  ),
                },
                { title: "Created", cell: ({ creationDate }) => <Time at={creationDate} /> },
                {
                  title: "Actions",
                  kind: "actions",
                  cell: ({ name, activityArn }) => (
                    <ConfirmButton
                      label="Delete"
                      isSmall
                      title={`Delete ${name}`}
                      consequence="Workers can take no more of its tasks, and states that use it will fail."
                      perform={() => call("DeleteActivity", { activityArn })}
                    />
                  ),
                },
              ]}
            />
          )
        }
      </Loaded>
    </Page>
  );
}

function CreateDialog({ onClose }: Closable) {
  const [name, setName] = useState("");
  const action = useAction(() => call("CreateActivity", { name }), onClose);
  return (
    <Dialog title="Create an activity" submit={{ label: "Create", action }} onClose={onClose}>
      <TextField label="Name" required value={name} onChange={setName} />
    </Dialog>
  );
}
