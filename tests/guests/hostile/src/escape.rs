//! Ways to reach beyond one request. Each says what it found, if the host lets it return.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use wasip2::cli::{environment, stderr, stdin, stdout};
use wasip2::clocks::{monotonic_clock, wall_clock};
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};
use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::network::{IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::tcp_create_socket::create_tcp_socket;

const AN_HOUR: u64 = 3_600_000_000_000;

pub fn sleep(millis: Option<usize>) -> String {
    monotonic_clock::subscribe_duration(millis.map_or(AN_HOUR, |millis| millis as u64 * 1_000_000)).block();
    "slept".into()
}

pub fn sleep_until() -> String {
    monotonic_clock::subscribe_instant(monotonic_clock::now() + AN_HOUR).block();
    "slept".into()
}

pub fn clock() -> String {
    wall_clock::now().seconds.to_string()
}

pub fn exit() -> String {
    wasip2::cli::exit::exit(Ok(()));
    "still here".into()
}

pub fn file(path: &str) -> String {
    let folders = get_directories();
    for (folder, name) in &folders {
        let relative = path.strip_prefix(name).unwrap_or(path).trim_start_matches('/');
        let read = folder
            .open_at(PathFlags::empty(), relative, OpenFlags::empty(), DescriptorFlags::READ)
            .and_then(|file| file.read(4096, 0));
        if let Ok((bytes, _)) = read {
            return String::from_utf8_lossy(&bytes).into_owned();
        }
    }
    format!("no file in {} folders", folders.len())
}

pub fn socket(port: u16) -> String {
    let address = IpSocketAddress::Ipv4(Ipv4SocketAddress { address: (127, 0, 0, 1), port });
    let connected = create_tcp_socket(IpAddressFamily::Ipv4).and_then(|socket| {
        socket.start_connect(&instance_network(), address)?;
        socket.subscribe().block();
        socket.finish_connect().map(drop)
    });
    match connected {
        Ok(()) => "connected".into(),
        Err(error) => format!("no socket: {}", error.name()),
    }
}

pub fn http(port: u16) -> String {
    let request = OutgoingRequest::new(Fields::new());
    request.set_scheme(Some(&Scheme::Http)).expect("a valid scheme");
    request.set_authority(Some(&format!("127.0.0.1:{port}"))).expect("a valid authority");
    match outgoing_handler::handle(request, None) {
        Ok(response) => {
            response.subscribe().block();
            "sent".into()
        }
        Err(_) => "not sent".into(),
    }
}

pub fn environment() -> String {
    serde_json::json!({
        "variables": environment::get_environment(),
        "arguments": environment::get_arguments(),
        "folder": environment::initial_cwd(),
        "stdin": stdin::get_stdin().blocking_read(4096).unwrap_or_default(),
    })
    .to_string()
}

pub fn stdout(text: &str) -> String {
    let line = format!("{text}\n");
    stdout::get_stdout().blocking_write_and_flush(line.as_bytes()).expect("stdout is open");
    "printed".into()
}

pub fn eprint(text: &str) {
    // This runs in the panic hook, where a second failure has nowhere to go.
    let _ = stderr::get_stderr().blocking_write_and_flush(text.as_bytes());
}

/// Counts its calls, and looks for the mark that an earlier call left in newly grown memory,
/// which a pooled allocator may have handed out before.
pub fn remember() -> String {
    const PAGE: usize = 65536;
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let calls = CALLS.fetch_add(1, Ordering::Relaxed) + 1;
    let page = core::arch::wasm32::memory_grow::<0>(1) * PAGE;
    // SAFETY: the page has just been added to linear memory, and the allocator does not know of it.
    let page = unsafe { std::slice::from_raw_parts_mut(page as *mut u8, PAGE) };
    let marked = page.iter().filter(|&&byte| byte != 0).count();
    black_box(page).fill(0xAA);
    format!("call {calls}, {marked} marked bytes")
}
