//! IAM knows a build by its project, and a report by its group.

use stepwell_json::Value;

use super::{Home, texts};

/// What a call that names builds or reports acts on. `None` for any other call, and if an id has no owner in it.
pub fn owners(home: Home<'_>, operation: &str, input: &Value) -> Option<Vec<String>> {
    let (members, kind) = match operation {
        "BatchGetReports" => (&["reportArns"][..], "report-group"),
        _ if operation.contains("Build") => (&["id", "ids"][..], "project"),
        _ => return None,
    };
    // An id is `<owner>:<uuid>`, alone or after the slash of an ARN.
    let owner = |id: &str| {
        let (owner, _) = id.rsplit_once(':')?;
        Some(match owner.strip_prefix("arn:").and(owner.split_once('/')) {
            Some((before, owner)) => format!("{}:{kind}/{owner}", before.rsplit_once(':')?.0),
            None => home.arn("codebuild", &format!("{kind}/{owner}")),
        })
    };
    let owners: Option<Vec<_>> = members.iter().flat_map(|member| texts(input, member)).map(owner).collect();
    owners.filter(|owners| !owners.is_empty())
}
