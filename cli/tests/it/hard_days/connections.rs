//! More idle connections than the coordinator has files.

use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;

use rustix::process::Signal;

use super::in_shell;
use crate::processes::{Process, command, fetch};
use crate::support::{PATIENCE, json, wait_for};

const FILES: usize = 128;
/// What a client may send, and then fall silent.
const HTTP_OPENINGS: [&str; 3] = [
    "",
    "GET /metrics HTTP/1.1\r\nHost: loc",
    "POST /suppressions HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nkind=",
];
const GRPC_OPENINGS: [&str; 3] =
    ["", "PRI * HT", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0"];

fn idle_sockets(url: &str, openings: &[&str]) -> Vec<TcpStream> {
    let open = |opening: &&str| {
        let mut socket = TcpStream::connect(url.trim_start_matches("http://")).unwrap();
        socket.write_all(opening.as_bytes()).unwrap();
        socket
    };
    openings.iter().cycle().take(FILES + 16).map(open).collect()
}

#[test]
fn idle_sockets_time_out_and_keep_nobody_out() {
    let folder = tempfile::tempdir().unwrap();
    let line = "coordinator --state s --listen 127.0.0.1:0 --http 127.0.0.1:0";
    let mut serve = in_shell(&format!("ulimit -n {FILES}; exec \"$@\""), line);
    let mut coordinator = Process::start(serve.current_dir(&folder));
    let (url, http) = (coordinator.says("connect to "), coordinator.says("metrics are at "));
    let client = |line: &str| command(&format!("{line} --coordinator {url}"));
    let mut agent = client("agent --sim --spool spool");
    let agent = Process::start(agent.current_dir(&folder).env("NPUFUZZ_SIM_BUGS", "none"));
    wait_for("the agent", || (json(&mut client("devices"))[0]["state"] == "idle").then_some(()));

    let idle = [idle_sockets(&http, &HTTP_OPENINGS), idle_sockets(&url, &GRPC_OPENINGS)];
    assert!(fetch(&format!("{http}/metrics")).unwrap().contains("npufuzz_store_size_bytes"));
    let summary = json(&mut client("campaign start --operators aclnnAbs --cases 20 --wait"));
    assert_eq!(summary["cases"], 20);

    for mut socket in idle.into_iter().flatten() {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let end = io::copy(&mut socket, &mut io::sink()).map_err(|error| error.kind());
        assert!(matches!(end, Ok(_) | Err(ErrorKind::ConnectionReset)), "{end:?}");
    }
    assert!(!agent.log().contains("cannot reach"), "{}", agent.log());
    assert!(coordinator.end_with(Signal::TERM).success());
}
