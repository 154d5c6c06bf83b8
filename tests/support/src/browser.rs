//! A page in real Chromium, driven over its debugging pipe with real keys and clicks.

use std::cell::{Cell, RefCell};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use base64::Engine;
use rustix::process::{Pid, Signal};
use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

#[derive(Debug)]
pub struct Browser {
    child: Child,
    pipe: RefCell<(ChildStdin, BufReader<ChildStdout>)>,
    calls: Cell<u64>,
    session: Option<String>,
    events: RefCell<Vec<Value>>,
    /// What the page's next `confirm` is answered with.
    confirms: Cell<bool>,
    is_phone: Cell<bool>,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (profile, mut command) = (TempDir::new().unwrap(), Command::new("sh"));
        command
            .args([
                "-c",
                "exec chromium-headless-shell \"$@\" 3<&0 4>&1 </dev/null >/dev/null",
                "sh",
            ])
            .args(FLAGS);
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        // As root it does not start with one.
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        let pipe =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap())).into();
        let mut browser = Self {
            child,
            pipe,
            calls: 0.into(),
            session: None,
            events: RefCell::default(),
            confirms: false.into(),
            is_phone: false.into(),
            _profile: profile,
        };

        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        );
        browser.session = attached["sessionId"].as_str().map(str::to_owned);
        for domain in ["Runtime", "Log", "Network", "Page"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser.resize(1100, 800, 1).visit(url);
        browser
    }

    /// A method of the DevTools protocol.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        let (input, output) = &mut *self.pipe.borrow_mut();
        let mut send = |method: &str, params: Value| {
            let id = self.calls.replace(self.calls.get() + 1);
            let mut request = json!({"id": id, "method": method, "params": params});
            self.session.iter().for_each(|session| request["sessionId"] = json!(session));
            input.write_all(format!("{request}\0").as_bytes()).unwrap();
            id
        };
        let id = send(method, params);
        loop {
            let mut bytes = Vec::new();
            output.read_until(0, &mut bytes).unwrap();
            assert_eq!(
                bytes.pop(),
                Some(0),
                "chromium-headless-shell has ended, or is not installed"
            );
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == id {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            } else if message["method"] == "Page.javascriptDialogOpening" {
                let accept = message["params"]["type"] == "beforeunload" || self.confirms.take();
                send("Page.handleJavaScriptDialog", json!({"accept": accept}));
            }
            self.events.borrow_mut().push(message);
        }
    }

    #[track_caller]
    pub fn evaluate(&self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut outcome = self.call("Runtime.evaluate", params);
        assert!(outcome["exceptionDetails"].is_null(), "{script}: {outcome}");
        outcome["result"]["value"].take()
    }

    /// Waits until the expression is true.
    #[track_caller]
    pub fn until(&self, script: &str) -> &Self {
        let holds = || (self.evaluate(&format!("Boolean({script})")) == true).then_some(self);
        crate::eventually(holds, || {
            format!("{script} on:\n{}\n{:#?}", self.text("body"), self.errors())
        })
    }

    /// Waits until these words can be read in one of these elements.
    #[track_caller]
    pub fn shows(&self, selector: &str, words: &str) -> &Self {
        self.until(&find(selector, words))
    }

    #[track_caller]
    pub fn hides(&self, selector: &str, words: &str) -> &Self {
        self.until(&format!("!{}", find(selector, words)))
    }

    pub fn text(&self, selector: &str) -> String {
        let text =
            self.evaluate(&format!("document.querySelector({})?.innerText", json!(selector)));
        text.as_str().unwrap_or_default().to_owned()
    }

    /// With the mouse, or a finger on a phone, once it is there and lies still under it.
    #[track_caller]
    pub fn click(&self, selector: &str, words: &str) -> &Self {
        let aim = format!(
            "(async () => {{
                const it = {}, frame = () => new Promise(requestAnimationFrame);
                it?.scrollIntoView({{block: 'nearest'}});
                const {{x, y, width, height}} = it?.getBoundingClientRect() ?? {{x: 0, y: 0, width: 0, height: 0}};
                await frame(); await frame();
                const point = [x + width / 2, y + height / 2];
                return !it?.disabled && it?.contains(document.elementFromPoint(...point)) ? point : null;
            }})()",
            find(selector, words)
        );
        let find_point = || Some(self.evaluate(&aim)).filter(Value::is_array);
        let point = crate::eventually(find_point, || {
            format!("{selector} with {words:?} on:\n{}", self.text("body"))
        });
        if self.is_phone.get() {
            let finger = json!([{"x": point[0], "y": point[1]}]);
            for (kind, points) in [("touchStart", finger), ("touchEnd", json!([]))] {
                self.call("Input.dispatchTouchEvent", json!({"type": kind, "touchPoints": points}));
            }
            return self;
        }
        for kind in ["mousePressed", "mouseReleased"] {
            self.call("Input.dispatchMouseEvent", json!({"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1}));
        }
        self
    }

    /// Into whatever has the focus.
    pub fn write(&self, text: &str) -> &Self {
        self.call("Input.insertText", json!({"text": text}));
        self
    }

    /// A key by its name or a lowercase letter, perhaps after `Shift+`, `Ctrl+` or `Alt+`.
    pub fn press(&self, keys: &str) -> &Self {
        let mut held = [("Alt+", 1), ("Ctrl+", 2), ("Shift+", 8)].into_iter();
        let (key, modifiers) =
            held.find_map(|(it, bit)| Some((keys.strip_prefix(it)?, bit))).unwrap_or((keys, 0));
        let codes = [("Tab", 9), ("Enter", 13), ("Escape", 27), ("ArrowUp", 38), ("ArrowDown", 40)];
        let named = codes.iter().find(|(name, _)| *name == key);
        let code = named.map_or(key.to_uppercase().as_bytes()[0], |it| it.1);
        for (kind, text) in [("keyDown", if key == "Enter" { "\r" } else { "" }), ("keyUp", "")] {
            let event = json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "modifiers": modifiers, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
        self
    }

    pub fn pick_files(&self, selector: &str, files: &[&Path]) -> &Self {
        let input = self.call(
            "Runtime.evaluate",
            json!({"expression": format!("document.querySelector({})", json!(selector))}),
        );
        self.call(
            "DOM.setFileInputFiles",
            json!({"objectId": input["result"]["objectId"], "files": files}),
        );
        self
    }

    pub fn drop_files(&self, files: &[&Path]) -> &Self {
        for kind in ["dragEnter", "dragOver", "drop"] {
            let data = json!({"items": [], "files": files, "dragOperationsMask": 1});
            self.call(
                "Input.dispatchDragEvent",
                json!({"type": kind, "x": 600, "y": 300, "data": data}),
            );
        }
        self
    }

    /// Runs `navigator.clipboard.SCRIPT`, and then pastes from the real clipboard.
    pub fn paste(&self, script: &str) -> &Self {
        self.clipboard(script);
        self.call(
            "Input.dispatchKeyEvent",
            json!({"type": "keyDown", "key": "v", "modifiers": 2, "commands": ["paste"]}),
        );
        self
    }

    /// Returns the result of `navigator.clipboard.SCRIPT`.
    pub fn clipboard(&self, script: &str) -> Value {
        self.call(
            "Browser.grantPermissions",
            json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}),
        );
        self.evaluate(&format!("navigator.clipboard.{script}"))
    }

    /// Has the page's next `confirm` answered with OK. Any other is cancelled.
    pub fn will_confirm(&self) -> &Self {
        self.confirms.set(true);
        self
    }

    /// The text of each `confirm` that the page has shown.
    pub fn confirmations(&self) -> Vec<Value> {
        let shown = self.events_of("Page.javascriptDialogOpening");
        shown.into_iter().map(|mut it| it["message"].take()).collect()
    }

    /// Turns it into a phone that is 390 pixels wide, with a touch screen and no mouse.
    pub fn as_phone(&self) -> &Self {
        let metrics = json!({"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self.call("Emulation.setTouchEmulationEnabled", json!({"enabled": true}));
        self.is_phone.set(true);
        self
    }

    pub fn visit(&self, url: &str) -> &Self {
        self.go("Page.navigate", json!({"url": url}))
    }

    pub fn reload(&self) -> &Self {
        self.go("Page.reload", json!({}))
    }

    pub fn resize(&self, width: u32, height: u32, scale: u32) -> &Self {
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": scale, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics);
        self
    }

    pub fn prefer(&self, scheme: &str) -> &Self {
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
        self
    }

    pub fn screenshot(&self, file: &Path) -> &Self {
        let picture = self.call("Page.captureScreenshot", json!({}));
        let bytes =
            base64::engine::general_purpose::STANDARD.decode(picture["data"].as_str().unwrap());
        std::fs::write(file, bytes.unwrap()).unwrap();
        self
    }

    /// The address of each request that the page has made or tried.
    pub fn requests(&self) -> Vec<String> {
        let address = |it: Value| it["request"]["url"].as_str().unwrap().to_owned();
        self.events_of("Network.requestWillBeSent").into_iter().map(address).collect()
    }

    /// What its scripts threw, and what its policy had to block.
    pub fn errors(&self) -> Vec<Value> {
        let blocked = self
            .events_of("Log.entryAdded")
            .into_iter()
            .filter(|it| it["entry"]["source"] == "security");
        blocked.chain(self.events_of("Runtime.exceptionThrown")).collect()
    }

    fn events_of(&self, method: &str) -> Vec<Value> {
        self.call("Page.getFrameTree", json!({}));
        let events = self.events.borrow();
        events.iter().filter(|it| it["method"] == method).map(|it| it["params"].clone()).collect()
    }

    /// Returns once the new page has loaded.
    fn go(&self, method: &str, params: Value) -> &Self {
        let loads = || {
            self.call("Browser.getVersion", json!({}));
            self.events.borrow().iter().filter(|it| it["method"] == "Page.loadEventFired").count()
        };
        let before = loads();
        self.call(method, params);
        crate::eventually(|| (loads() > before).then_some(self), || "the page".to_owned())
    }
}

/// An expression for the first such element that can be seen.
fn find(selector: &str, words: &str) -> String {
    let (selector, words) = (json!(selector), json!(words));
    format!(
        "[...document.querySelectorAll({selector})].find((it) => it.checkVisibility() && (it.innerText ?? it.textContent).includes({words}))"
    )
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}
