//! A folder with the simulator, in which the programs beside this file are built and recorded.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::processes::command;
use crate::support::text;

pub const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/record");
pub const LINKED: &str = "-Lcann/lib64 -Wl,-rpath-link,cann/lib64 -lopapi -lnnopbase -lascendcl";

pub struct Rig {
    folder: TempDir,
    bugs: &'static str,
}

pub struct Recorded {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub lines: Vec<Value>,
}

impl Rig {
    /// With `model`, which finds its functions by `dlsym`.
    pub fn with_model(bugs: &'static str) -> Self {
        let rig = Self::new(bugs);
        rig.compile("model.cpp", "-DLOOK_UP -o model");
        rig
    }

    pub fn new(bugs: &'static str) -> Self {
        let rig = Self { folder: tempfile::tempdir().unwrap(), bugs };
        text(&mut rig.npufuzz("sim install cann"));
        rig
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn compile(&self, source: &str, flags: &str) {
        let mut compile = Command::new("c++");
        compile.current_dir(self.path()).args(["-std=c++17", "-Icann/include", "-pthread"]);
        text(compile.arg(format!("{SOURCES}/{source}")).args(flags.split(' ')).arg("-ldl"));
    }

    pub fn npufuzz(&self, line: &str) -> Command {
        let mut command = command(line);
        command.current_dir(self.path()).env("NPUFUZZ_SIM_BUGS", self.bugs);
        command
    }

    /// `line` follows the flags that every recording has.
    pub fn recorder(&self, line: &str) -> Command {
        self.npufuzz(&format!("record --out calls.jsonl --cann-home cann {line}"))
    }

    pub fn record(&self, line: &str) -> Recorded {
        self.read(self.recorder(line).output().unwrap())
    }

    pub fn read(&self, Output { status, stdout, stderr }: Output) -> Recorded {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let file = fs::read_to_string(self.path().join("calls.jsonl")).expect(&stderr);
        let lines = file.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Recorded { status: status.code(), stdout, stderr, lines }
    }

    /// What a program prints when it is not recorded.
    pub fn output_of(&self, line: &str, libraries: &str) -> String {
        let mut shell = Command::new("sh");
        shell.current_dir(self.path()).args(["-c", line]).env("NPUFUZZ_SIM_BUGS", self.bugs);
        String::from_utf8(shell.env("LD_LIBRARY_PATH", libraries).output().unwrap().stdout).unwrap()
    }
}

impl Recorded {
    pub fn calls(&self) -> u64 {
        self.lines.iter().map(|line| line["count"].as_u64().unwrap()).sum()
    }

    #[track_caller]
    pub fn assert_says(&self, message: &str) {
        assert!(self.stderr.contains(message), "{}", self.stderr);
    }
}
