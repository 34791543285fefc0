//! What a program cannot reach, and that ordinary programs work all the same.
#![cfg(target_os = "linux")]

use std::{
    fs,
    io::{self, Write},
    net::{TcpListener, UdpSocket},
    os::unix::{
        fs::MetadataExt,
        net::{UnixDatagram, UnixListener},
        process::CommandExt,
    },
    process::Command,
};

use serde_json::{Value, json};

use super::installing::{install, manifest};
use crate::harness::{CommandOutput, Server, current, id};

/// Runs each argument, and names those that were not refused.
const TRY_EACH: &str = "
import json, os, sys, urllib.request
from socket import *
def works(code):
    try: exec(code); return True
    except PermissionError: return False
print(json.dumps({'message': '\\n'.join(filter(works, sys.argv[1:]))}))";

async fn serve() -> Server {
    let (server, _) = Server::with_level("yard", &["crate"]).await;
    server
}

/// Installs a plugin with this in its manifest, and runs its action.
fn run(server: &Server, mut more: Value) -> CommandOutput {
    more["actions"] = json!([{ "name": "go" }]);
    install(server, &manifest(more), &[]).text();
    server.run_line(&format!("plugin run yard mine go {} --json", id("crate")))
}

fn allowed(server: &Server, has_network: bool, attempts: &[String]) -> Vec<String> {
    let command = [&["python3", "-c", TRY_EACH].map(str::to_owned), attempts].concat();
    let answer = run(server, json!({ "command": command, "network": has_network })).json();
    answer["message"].as_str().unwrap_or_default().lines().map(str::to_owned).collect()
}

fn has_landlock(version: i64) -> bool {
    // SAFETY: with this flag it only gives the version, and reads no pointer.
    let found = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1_usize) };
    if found < version {
        io::stderr()
            .write_all(b"Skipped a test of confinement: this kernel lacks Landlock for it\n")
            .unwrap();
    }
    found >= version
}

/// Has the command see a kernel that was built without Landlock.
fn without_landlock(command: &mut Command) -> &mut Command {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_landlock_create_ruleset as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: `prctl` may be called between fork and exec, and the pointers are to the closure's own values.
    unsafe {
        command.pre_exec(move || {
            let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_usize, 0_usize, 0_usize, 0_usize);
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const filter);
            Ok(())
        })
    }
}

fn assert_modes_and_sizes_stay(server: &Server) {
    let (data, file) = (server.path("data"), server.path("data/owner.token"));
    let state = || [&data, &file].map(|path| fs::metadata(path).map(|it| (it.mode(), it.uid())).unwrap());
    let before = state();
    let attempts = [
        format!("os.chmod({data:?}, 0o777)"),
        format!("os.chmod({file:?}, 0o666)"),
        format!("os.chown({file:?}, 1, 1)"),
        format!("os.truncate({file:?}, 0)"),
        format!("os.open({file:?}, os.O_RDONLY | os.O_TRUNC)"),
    ];
    allowed(server, false, &attempts);
    assert_eq!(state(), before);
    assert_eq!(fs::read_to_string(file).unwrap().trim(), server.token);
}

#[tokio::test]
async fn a_program_cannot_list_the_data_folder_or_change_its_files() {
    let server = serve().await;
    assert_modes_and_sizes_stay(&server);
    if has_landlock(1) {
        let data = server.path("data");
        let attempts = [
            "os.listdir('.')".to_owned(),
            "os.listdir('..')".to_owned(),
            format!("os.listdir({data:?})"),
            format!("os.listdir({data:?} + '/blobs')"),
            format!("open({data:?} + '/install.key')"),
            format!("os.remove({data:?} + '/install.key')"),
        ];
        assert_eq!(allowed(&server, false, &attempts), attempts[..1]);
    }
}

#[tokio::test]
async fn a_program_reaches_its_own_limits_and_not_its_server_s() {
    let server = serve().await;
    let limits = |process| format!("import resource; resource.prlimit({process}, resource.RLIMIT_CPU)");
    let attempts = [0, server.process.as_ref().unwrap().0.id()].map(limits);
    assert_eq!(allowed(&server, false, &attempts), attempts[..1]);
}

#[tokio::test]
async fn without_landlock_the_server_warns_and_closes_what_it_can() {
    let mut server = serve().await;
    assert!(!has_landlock(1) || !server.log().contains("Landlock is off"));
    server.restart_by(without_landlock);
    assert_modes_and_sizes_stay(&server);
    assert!(server.log().contains("Landlock is off"), "{}", server.log());
}

#[tokio::test]
async fn a_program_has_no_network_but_its_server_unless_its_manifest_asks() {
    let server = serve().await;
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let [tcp_port, udp_port] = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
    let (stream, datagram) = (server.path("stream"), server.path("datagram"));
    let _listening = (UnixListener::bind(&stream).unwrap(), UnixDatagram::bind(&datagram).unwrap());
    let attempts = [
        "urllib.request.urlopen(os.environ['SETDRESS_URL'] + '/healthz')".to_owned(),
        format!("socket().connect(('127.0.0.1', {tcp_port}))"),
        format!("socket().sendto(b'!', MSG_FASTOPEN, ('127.0.0.1', {tcp_port}))"),
        format!("socket(type=SOCK_DGRAM).sendto(b'!', ('127.0.0.1', {udp_port}))"),
        "create_server(('127.0.0.1', 0))".to_owned(),
        format!("socket(AF_UNIX).connect({stream:?})"),
        format!("socketpair(type=SOCK_DGRAM)[0].sendto(b'!', {datagram:?})"),
    ];
    assert_eq!(allowed(&server, true, &attempts), attempts[..5]);
    if has_landlock(4) {
        assert_eq!(allowed(&server, false, &attempts), attempts[..1]);
    }
}

#[tokio::test]
async fn a_program_is_held_to_its_memory_and_its_failure_says_so() {
    let server = serve().await;
    // Its pages are never touched, so the test itself takes little.
    let taking =
        |mebibytes: u32| ["python3".to_owned(), "-c".to_owned(), format!("bytes({mebibytes} << 20)")];
    run(&server, json!({ "command": taking(900) })).text();
    run(&server, json!({ "command": taking(1100) })).fails_with("its limit of 1024 MiB");
    run(&server, json!({ "command": taking(1100), "memory": 1200 })).text();
    let hoarding = ["node", "-e", "for (const all = []; all.length < 99; ) all.push(Array(1e6).fill(0.5))"];
    run(&server, json!({ "command": hoarding, "memory": 200 })).fails_with("its limit of 200 MiB");

    let other = run(&server, json!({ "command": ["false"] }));
    other.fails_with("exit status: 1");
    assert!(!other.messages().contains("MiB"));
}

#[tokio::test]
async fn ordinary_programs_copy_files_start_others_and_edit() {
    let python = "
import asyncio, json, os, shutil, subprocess, sys, tempfile, urllib.request
given = json.load(sys.stdin)
shutil.copytree('.', tempfile.mkdtemp() + '/copy')
asyncio.run(asyncio.sleep(0))
name = subprocess.check_output(['echo', '-n', 'python3'], text=True)
edit = {'commands': [{'op': 'update', 'ids': given['selection'], 'set': {'name': name}}]}
urllib.request.urlopen(urllib.request.Request(
    os.environ['SETDRESS_URL'] + '/api/levels/yard/edits', json.dumps(edit).encode(),
    {'Authorization': 'Bearer ' + os.environ['SETDRESS_TOKEN']}))";
    let node = "
const given = JSON.parse(fs.readFileSync(0))
fs.copyFileSync('plugin.json', os.tmpdir() + '/copy')
const name = child_process.execSync('printf node').toString()
fetch(process.env.SETDRESS_URL + '/api/levels/yard/edits', {
  method: 'POST',
  headers: { Authorization: 'Bearer ' + process.env.SETDRESS_TOKEN },
  body: JSON.stringify({ commands: [{ op: 'update', ids: given.selection, set: { name } }] }),
})";
    let shell = r#"cp -p plugin.json "$HOME" && "$0" export yard -o "$HOME/yard.glb" >&2 &&
        "$0" edit yard update "$1" --set name=sh >&2"#;
    let server = serve().await;
    for command in [
        &["python3", "-c", python][..],
        &["node", "-e", node],
        &["sh", "-c", shell, env!("CARGO_BIN_EXE_setdress"), &id("crate").to_string()],
    ] {
        run(&server, json!({ "command": command })).text();
        assert_eq!(current(&server.owner().level("yard")).await.name(id("crate")), command[0]);
    }
}
