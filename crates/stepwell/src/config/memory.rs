//! How much memory the container, or the service, allows this process.

use std::fs;
use std::path::Path;

/// Version 1 of control groups writes "no limit" as a number near 2^63.
const UNLIMITED_FROM: u64 = 1 << 60;

/// The lowest limit of the process's control group and of those above it.
pub fn container_limit() -> Option<u64> {
    lowest_limit(&fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
}

fn lowest_limit(memberships: &str, root: &Path) -> Option<u64> {
    let groups = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        match controllers {
            "" => Some((root.to_owned(), group, "memory.max")),
            _ if controllers.split(',').any(|name| name == "memory") => {
                Some((root.join("memory"), group, "memory.limit_in_bytes"))
            }
            _ => None,
        }
    });
    // A container that is shown only its own group finds it at the root.
    let files = groups.flat_map(|(root, group, file)| {
        Path::new(group).ancestors().map(move |group| root.join(group).join(file))
    });
    let limits = files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok());
    limits.filter(|limit| *limit < UNLIMITED_FROM).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_the_process_counts() {
        let unit = "0::/system.slice/stepwell.service\n";
        let docker = "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/\n";
        let cases = [
            ("0::/\n", &[("memory.max", "1024\n")][..], Some(1024)),
            ("0::/\n", &[("memory.max", "max\n")], None),
            (
                unit,
                &[
                    ("system.slice/memory.max", "512\n"),
                    ("system.slice/stepwell.service/memory.max", "2048\n"),
                ],
                Some(512),
            ),
            (docker, &[("memory/memory.limit_in_bytes", "4096\n")], Some(4096)),
            (docker, &[("memory/docker/1f/memory.limit_in_bytes", "9223372036854771712\n")], None),
        ];
        for (memberships, files, expected) in cases {
            let root = tempfile::tempdir().unwrap();
            for (name, content) in files {
                let path = root.path().join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, content).unwrap();
            }
            assert_eq!(lowest_limit(memberships, root.path()), expected, "{files:?}");
        }
    }
}
