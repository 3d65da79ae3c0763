use super::{Client, PATIENCE, Process, binary, eventually, free_port, signature};
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// In each site's file `secret`.
pub const SECRET: &str = "a-test-secret";
/// In each site's file `token`. A route that names it must set `api` to a mock on loopback.
pub const TOKEN: &str = "4242:a-test-token";

/// A SLUICE_HOME, a project folder and a port, all of its own.
pub struct Site {
    dir: tempfile::TempDir,
    pub port: u16,
    pub http: reqwest::blocking::Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: String,
    pub headers: HeaderMap,
}

impl Answer {
    pub fn of(request: reqwest::blocking::RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send()?;
        Ok(Self { status: response.status().as_u16(), headers: response.headers().clone(), body: response.text()? })
    }

    /// The id of the event that a 200 stored.
    #[track_caller]
    pub fn id(&self) -> String {
        assert_eq!(self.status, 200, "{}", self.body);
        self.headers.get("sluice-event-id").expect("an event was stored").to_str().unwrap().into()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

impl Site {
    /// With no config file.
    pub fn bare() -> Self {
        // Beside the binary, since /tmp may be in memory, where a sync costs nothing.
        let scratch = binary().with_file_name("sites");
        fs::create_dir_all(scratch.join("cache")).unwrap();
        let dir = tempfile::tempdir_in(&scratch).unwrap();
        let http = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(PATIENCE)
            .pool_max_idle_per_host(0);
        let site =
            Self { dir, port: free_port(), http: http.redirect(reqwest::redirect::Policy::none()).build().unwrap() };
        fs::create_dir(site.path("project")).unwrap();
        // Each handler is compiled once for all tests.
        std::os::unix::fs::symlink(scratch.join("cache"), site.path("cache")).unwrap();
        site
    }

    pub fn new(config: &str) -> Self {
        let site = Self::bare();
        site.write("secret", SECRET);
        site.write("token", TOKEN);
        site.configure(config);
        site
    }

    /// Adds the site's port and, unless there is a `[delivery]`, one with no grace and no pace.
    pub fn configure(&self, config: &str) {
        let delivery =
            if config.contains("[delivery]") { "" } else { "[delivery]\nstartup_grace = \"0s\"\npace = \"off\"\n" };
        self.write("sluice.toml", format!("listen = \"{}\"\n{config}\n{delivery}", self.address()));
    }

    /// For a test that damages the cache, or must find it cold.
    pub fn with_own_cache(self) -> Self {
        fs::remove_file(self.path("cache")).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Writes a private file.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address())
    }

    /// Runs in the site's `project` folder, with nothing of the caller's environment but PATH.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path("project"))
            .env_clear()
            .env("SLUICE_HOME", self.dir.path())
            .env("HOME", self.dir.path());
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(args);
        command
    }

    /// Standard output; or, if the command fails, that and standard error.
    pub fn run(&self, args: &[&str]) -> Result<String, String> {
        let output = self.command(args).stdin(Stdio::null()).output().unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        if output.status.success() { Ok(stdout) } else { Err(stdout + &String::from_utf8_lossy(&output.stderr)) }
    }

    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[args, &["--json"]].concat()).unwrap()).unwrap()
    }

    /// As `sluice events show` has it.
    #[track_caller]
    pub fn event(&self, id: &str) -> Value {
        self.json(&["events", "show", id])
    }

    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        serde_json::from_value(self.json(&["events", "--all"])).unwrap()
    }

    #[track_caller]
    pub fn wait_for_port(&self) {
        eventually("the gateway's port", || std::net::TcpStream::connect(self.address()).ok());
    }

    #[track_caller]
    pub fn serve(&self) -> Process {
        let mut process = Process::spawn(&mut self.command(&["serve"]));
        eventually("the gateway to listen", || {
            assert!(process.child.try_wait().unwrap().is_none(), "serve has exited");
            process.log().contains("listening on").then_some(())
        });
        process
    }

    /// `sluice mcp ARGS`, once a gateway has the port.
    #[track_caller]
    pub fn session(&self, args: &[&str]) -> Client {
        let client = Client::start(&mut self.command(&[&["mcp"], args].concat()));
        self.wait_for_port();
        client
    }

    pub fn request(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> reqwest::blocking::RequestBuilder {
        let request = self.http.post(self.url(path)).body(body.as_ref().to_vec());
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value))
    }

    /// Posts with these headers and no others.
    #[track_caller]
    pub fn post_raw(&self, path: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        Answer::of(self.request(path, headers, body)).unwrap()
    }

    /// Signed as the generic provider signs.
    #[track_caller]
    pub fn post(&self, path: &str, body: impl AsRef<[u8]>) -> Answer {
        self.post_raw(path, &[("x-signature-256", &signature(&body))], body)
    }

    #[track_caller]
    pub fn post_github(&self, path: &str, event: &str, body: impl AsRef<[u8]>) -> Answer {
        let signed = format!("sha256={}", signature(&body));
        self.post_raw(
            path,
            &[("x-hub-signature-256", &signed), ("x-github-event", event), ("content-type", "application/json")],
            body,
        )
    }

    /// A GET with the route's bearer token.
    pub fn get(&self, route: &str, path: &str) -> reqwest::blocking::RequestBuilder {
        self.http.get(self.url(path)).bearer_auth(self.run(&["token", route]).unwrap().trim())
    }

    /// The frames of `GET /events` after its greeting, each with its lines joined by `\n`.
    #[track_caller]
    pub fn stream(&self, route: &str) -> impl Iterator<Item = String> + use<> {
        let mut lines = BufReader::new(self.get(route, "/events").send().unwrap()).lines().map_while(Result::ok);
        let frames = std::iter::from_fn(move || {
            Some(lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n"))
        });
        let mut frames = frames.take_while(|frame| !frame.is_empty()).filter(|frame| frame != ":");
        assert_eq!(frames.next().as_deref(), Some(": connected"));
        frames
    }
}
