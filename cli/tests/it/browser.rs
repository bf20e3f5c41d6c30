//! Chromium, driven through WebDriver.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::processes::Process;
use crate::support::wait_for;

pub struct Browser {
    session: String,
    _driver: Process,
}

impl Browser {
    pub fn start() -> Self {
        let driver = Process::start(Command::new("chromedriver").arg("--port=0"));
        let port = wait_for("chromedriver", || {
            Some(
                driver
                    .stdout()
                    .split_once("successfully on port ")?
                    .1
                    .split_once('.')?
                    .0
                    .to_owned(),
            )
        });
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --hide-scrollbars --window-size=1280,1000";
        let is_root =
            std::os::unix::fs::MetadataExt::uid(&std::fs::metadata("/proc/self").unwrap()) == 0;
        let flags: Vec<_> =
            flags.split_whitespace().chain(is_root.then_some("--no-sandbox")).collect();
        let mut browser =
            Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let session = browser.post(
            "",
            json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}}),
        );
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), json!({}));
    }

    pub fn type_into(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.element(selector)), json!({"text": text}));
    }

    /// The text of each element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent)";
        serde_json::from_value(
            self.post("/execute/sync", json!({"script": script, "args": [selector]})),
        )
        .unwrap()
    }

    /// Fails if the page scrolls sideways on a desk or on a phone. Saves a picture at each width
    /// if `NPUFUZZ_SCREENSHOTS` names a folder.
    #[track_caller]
    pub fn check_layout(&self, name: &str) {
        for width in [390, 1280] {
            let params =
                json!({"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": false});
            self.post(
                "/goog/cdp/execute",
                json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": params}),
            );
            self.screenshot(&format!("{name}-{width}"));
            let script = "const closed = [...document.querySelectorAll('details:not([open])')];
                closed.forEach(fold => fold.open = true);
                const width = document.documentElement.scrollWidth;
                closed.forEach(fold => fold.open = false);
                return width";
            let needed = self.post("/execute/sync", json!({"script": script, "args": []}));
            assert_eq!(needed, width, "{name} scrolls sideways");
        }
    }

    /// Waits for an element that matches and holds the text.
    #[track_caller]
    pub fn shows(&self, selector: &str, text: &str) {
        wait_for(text, || self.texts(selector).iter().any(|it| it.contains(text)).then_some(()));
    }

    fn screenshot(&self, name: &str) {
        let Some(folder) = std::env::var_os("NPUFUZZ_SCREENSHOTS") else { return };
        let reply = ureq::get(format!("{}/screenshot", self.session)).call().unwrap();
        let reply: Value = reply.into_body().read_json().unwrap();
        let picture = BASE64_STANDARD.decode(reply["value"].as_str().unwrap()).unwrap();
        std::fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), picture).unwrap();
    }

    fn element(&self, selector: &str) -> String {
        let found = self.post("/element", json!({"using": "css selector", "value": selector}));
        format!(
            "/element/{}",
            found.as_object().unwrap().values().next().unwrap().as_str().unwrap()
        )
    }

    fn post(&self, path: &str, body: Value) -> Value {
        let reply = ureq::post(format!("{}{path}", self.session)).send_json(&body);
        let mut reply: Value = reply
            .unwrap_or_else(|error| panic!("{path} {body}: {error}"))
            .into_body()
            .read_json()
            .unwrap();
        reply["value"].take()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = ureq::delete(&self.session).call();
    }
}
