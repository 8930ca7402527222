//! Redis and PgBouncer, each on a free loopback port.

use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;

use crate::Postgres;
use crate::postgres::{unprivileged, unprivileged_sandbox};
use crate::sandbox::{Process, Sandbox, free_port};

pub struct Service {
    process: Process,
    command: Command,
    port: u16,
    _sandbox: Sandbox,
}

impl Service {
    pub fn redis() -> Self {
        Self::redis_with(&[])
    }

    /// Three primaries, each with a third of the slots.
    pub fn redis_cluster() -> [Self; 3] {
        let nodes = [["0", "5460"], ["5461", "10922"], ["10923", "16383"]].map(|[first, last]| {
            let bus_port = free_port().to_string();
            let node = Self::redis_with(&["--cluster-enabled", "yes", "--cluster-port", &bus_port]);
            node.redis_command(&["CLUSTER", "ADDSLOTSRANGE", first, last]);
            (node, bus_port)
        });
        for (index, (node, _)) in nodes.iter().enumerate() {
            let (next, bus_port) = &nodes[(index + 1) % nodes.len()];
            node.redis_command(&["CLUSTER", "MEET", "127.0.0.1", &next.port.to_string(), bus_port]);
        }
        let is_ready =
            |(node, _): &(Self, _)| node.redis_command(&["CLUSTER", "INFO"]).contains("cluster_state:ok");
        for _ in 0..900 {
            if nodes.iter().all(is_ready) {
                return nodes.map(|(node, _)| node);
            }
            thread::sleep(Duration::from_millis(100));
        }
        panic!("the Redis cluster did not form");
    }

    /// Returns what `redis-cli` prints.
    pub fn redis_command(&self, words: &[&str]) -> String {
        let output = Command::new("redis-cli").args(["-p", &self.port.to_string()]).args(words).output();
        String::from_utf8_lossy(&output.expect("run redis-cli").stdout).into_owned()
    }

    fn redis_with(flags: &[&str]) -> Self {
        let (sandbox, port) = (Sandbox::create(), free_port());
        let mut command = sandbox.command("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", "", "--port", &port.to_string()]).args(flags);
        Self::start(sandbox, command, port)
    }

    /// In transaction mode, with fewer sessions than a node has connections.
    pub fn pgbouncer(postgres: &Postgres) -> Self {
        let (sandbox, port) = (unprivileged_sandbox(), free_port());
        let settings = format!(
            "[databases]\n* = host=127.0.0.1 port={} user=postgres\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n",
            postgres.port()
        );
        fs::write(sandbox.path().join("pgbouncer.ini"), settings).expect("write PgBouncer's settings");
        // Debian keeps it off an ordinary user's path.
        let debian = Path::new("/usr/sbin/pgbouncer");
        let mut command =
            unprivileged(&sandbox, if debian.exists() { debian } else { Path::new("pgbouncer") });
        command.arg("pgbouncer.ini");
        Self::start(sandbox, command, port)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn kill(&mut self) {
        self.process.end(Signal::KILL);
    }

    pub fn restart(&mut self) {
        self.kill();
        self.process = launch(&mut self.command, self.port);
    }

    fn start(sandbox: Sandbox, mut command: Command, port: u16) -> Self {
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Self { process: launch(&mut command, port), command, port, _sandbox: sandbox }
    }
}

fn launch(command: &mut Command, port: u16) -> Process {
    // A client's connection may hold the port for a while.
    for _ in 0..90 {
        let mut process = Process::spawn(command);
        while process.exit_status().is_none() {
            if TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok() {
                return process;
            }
            thread::sleep(Duration::from_millis(10));
        }
        thread::sleep(Duration::from_secs(1));
    }
    panic!("{command:?} did not start");
}
