//! One `stepwell dev` or `stepwell serve` process.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use stepwell_testing::{Process, Signal};
use tokio::sync::watch;

use crate::api::Api;
use crate::waiting::{eventually, until};

const LISTENING: &str = "Stepwell is listening on ";

/// Killed when dropped. If the test is failing by then, the server's log is shown.
pub struct Server {
    pub api: Api,
    command: Command,
    process: Process,
    url: watch::Sender<Option<String>>,
    log_path: PathBuf,
}

impl Server {
    /// Returns once the server listens.
    pub(crate) async fn start(mut command: Command, log_path: PathBuf) -> Self {
        log_to(&mut command, &log_path);
        let url = watch::Sender::new(None);
        let process = Process::spawn(&mut command);
        let mut server = Self { api: Api::new(url.subscribe()), command, process, url, log_path };
        server.learn_url(0).await;
        server
    }

    /// SIGKILL. Calls through [`Self::api`] wait until the next [`Self::restart`].
    pub fn kill(&mut self) {
        // Another test's server may be the next to get the port.
        self.url.send_replace(None);
        self.process.end(Signal::KILL);
    }

    /// Kills the process if it still runs, and starts the same command again.
    pub async fn restart(&mut self) {
        self.kill();
        let earlier_starts = announced_urls(&self.log_path).len();
        self.process = Process::spawn(&mut self.command);
        self.learn_url(earlier_starts).await;
    }

    /// As [`Self::restart`], with another command from now on.
    pub async fn restart_as(&mut self, command: Command) {
        self.command = command;
        log_to(&mut self.command, &self.log_path);
        self.restart().await;
    }

    pub fn signal(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    pub async fn exit_status(&mut self) -> ExitStatus {
        eventually("the server to exit", || std::future::ready(self.process.exit_status())).await
    }

    pub fn process_id(&self) -> i32 {
        self.process.id().as_raw_pid()
    }

    /// Since its last start. Only Linux tells.
    pub fn peak_memory_kib(&self) -> Option<u64> {
        cfg!(target_os = "linux").then(|| {
            let status = read(Path::new(&format!("/proc/{}/status", self.process_id())));
            let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("a running server");
            peak.trim_end_matches("kB").trim().parse().expect("a size")
        })
    }

    /// Stdout and stderr, of every start so far.
    pub fn log(&self) -> String {
        read(&self.log_path)
    }

    async fn learn_url(&mut self, earlier_starts: usize) {
        until("the server to listen", || {
            assert_eq!(self.process.exit_status(), None, "the server ended while it started");
            announced_urls(&self.log_path).len() > earlier_starts
        })
        .await;
        self.url.send_replace(announced_urls(&self.log_path).pop());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- {:?}\n{}", self.command.get_args(), self.log());
        }
    }
}

fn log_to(command: &mut Command, log_path: &Path) {
    let log = File::options().create(true).append(true).open(log_path).expect("open a log file");
    command.stdout(log.try_clone().expect("share a log file")).stderr(log);
}

fn announced_urls(log_path: &Path) -> Vec<String> {
    let log = read(log_path);
    let whole_lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
    whole_lines.filter_map(|line| Some(line.split_once(LISTENING)?.1.to_owned())).collect()
}

fn read(log_path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(log_path).unwrap_or_default()).into_owned()
}
