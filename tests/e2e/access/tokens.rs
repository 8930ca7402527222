//! Who may answer a task.

use serde_json::json;
use stepwell_harness::{output_of, text};

use super::{STATES, add_principal, allow, as_principal, deny, guarded, outcome};
use crate::definitions::{callback, machine};

#[tokio::test]
async fn an_answer_is_checked_on_the_activity_or_else_the_machine() {
    let deployment = guarded().await;
    let (activity_arn, machine_arn) =
        (format!("{STATES}:activity:pack"), format!("{STATES}:stateMachine:payroll"));
    add_principal(&deployment, "packer", &[allow("states:SendTask*", activity_arn.as_str())]);
    add_principal(&deployment, "clerk", &[allow("states:SendTask*", machine_arn.as_str())]);
    add_principal(&deployment, "outsider", &[allow("*", "*"), deny("*", json!([activity_arn, machine_arn]))]);
    let server = deployment.start(&[]).await;
    let admin = as_principal(&server, "admin");
    admin.call("CreateActivity", json!({"name": "pack"})).await;
    let pack = json!({"Type": "Task", "Resource": activity_arn});
    admin.create("payroll", &machine(&[("Pack", pack), ("Approve", callback())])).await;
    let execution_arn = admin.start(&machine_arn, "one", &json!({})).await;
    let answer = async |name: &str, token: &str| {
        let request = json!({"taskToken": token, "output": json!(name).to_string()});
        outcome(&as_principal(&server, name), "SendTaskSuccess", request).await
    };

    let token = text(&admin.call("GetActivityTask", json!({"activityArn": activity_arn})).await["taskToken"]);
    for (name, expected) in [
        ("outsider", "AccessDeniedException"),
        ("clerk", "AccessDeniedException"),
        ("packer", "ok"),
        ("packer", "TaskTimedOut"),
    ] {
        assert_eq!(answer(name, &token).await, expected, "{name}");
    }
    let token = text(&deployment.functions.nth_call(0).await.payload["token"]);
    for (name, expected) in
        [("outsider", "AccessDeniedException"), ("packer", "AccessDeniedException"), ("clerk", "ok")]
    {
        assert_eq!(answer(name, &token).await, expected, "{name}");
    }
    assert_eq!(output_of(&admin.closed(&execution_arn).await), "clerk");
}
