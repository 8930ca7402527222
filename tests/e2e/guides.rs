//! The guides, followed from top to bottom.

use stepwell_harness::{Store, run};

use crate::examples::assert_prints_its_comments;
use crate::serving;

/// Saves each YAML block under the name in its first line, and types each shell block.
async fn follow(page: &str) {
    let (deployment, server) = serving(Store::Sqlite, &[]).await;
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("yaml", text) => {
                deployment.write(text.lines().next().unwrap().strip_prefix("# ").unwrap(), text)
            }
            ("sh", script) => {
                let mut shell = deployment.command("bash");
                shell
                    .args(["-ec", &format!("exec 2>&1\n{script}")])
                    .env("STEPWELL_SERVER", server.api.url().await);
                assert_prints_its_comments(script, &run(shell).await.success());
            }
            (language, _) => panic!("a {language} block would go untested"),
        }
    }
}

macro_rules! guides {
    ($($name:ident),*) => {$(
        #[tokio::test]
        async fn $name() {
            follow(include_str!(concat!("../../docs/", stringify!($name), ".md"))).await;
        }
    )*};
}

guides!(commands, import, insights, lint, redrive, search);
