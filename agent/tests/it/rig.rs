//! A simulated device with chosen bugs, and labs on it.

use std::sync::Arc;
use std::time::Duration;

use npufuzz_agent::lab::{Lab, LabSettings, Notebook, Thoroughness};
use npufuzz_contract::{Contract, Spec};
use npufuzz_corpus::Corpus;
use npufuzz_model::{Case, Hit};
use npufuzz_sandbox::{Sandbox, Target};
use tempfile::TempDir;

pub struct Rig {
    pub sandbox: Sandbox,
    pub settings: LabSettings,
    notebook: Notebook,
    _home: TempDir,
}

impl Rig {
    pub fn new(bugs: &str) -> Self {
        Self::on(bugs, "910b")
    }

    pub fn on(bugs: &str, soc: &str) -> Self {
        Self::with(bugs, soc, &[])
    }

    /// With more of the simulator's settings.
    pub fn with(bugs: &str, soc: &str, more: &[(&str, &str)]) -> Self {
        let home = tempfile::tempdir().unwrap();
        npufuzz_sim::install(home.path()).unwrap();
        let target = Target::new(std::env::current_exe().unwrap(), home.path())
            .with_env("NPUFUZZ_SIM_BUGS", bugs)
            .with_env("NPUFUZZ_SIM_SOC", soc);
        let target = more.iter().fold(target, |target, (name, value)| target.with_env(name, value));
        // A busy machine must not turn a slow call into a hang.
        let mut hangs = npufuzz_sim::BUGS.iter().filter(|bug| bug.kind == "hang");
        let may_hang = bugs.starts_with("all") || hangs.any(|bug| bugs.contains(bug.name));
        let timeout = Duration::from_secs(if may_hang { 3 } else { 120 });
        let settings = LabSettings { timeout, ..LabSettings::default() };
        let (sandbox, notebook) = (Sandbox::start(&target, 0).unwrap(), Notebook::default());
        Self { sandbox, settings, notebook, _home: home }
    }

    pub fn lab(&mut self, contract: &Arc<Contract>) -> Lab<'_> {
        Lab::new(&mut self.sandbox, contract.clone(), &self.settings, &mut self.notebook)
    }

    pub fn hits(&mut self, contract: &Arc<Contract>, case: &Case) -> Vec<Hit> {
        self.lab(contract).examine(case, Thoroughness::Everything).unwrap().hits
    }
}

pub fn shipped(operator: &str) -> Arc<Contract> {
    Corpus::load(&[]).unwrap().contract(operator).unwrap()
}

/// The shipped contract, changed.
pub fn edited(operator: &str, edit: impl FnOnce(&mut Spec)) -> Arc<Contract> {
    let mut spec = shipped(operator).spec.clone();
    edit(&mut spec);
    Arc::new(Contract::parse("edited.toml", &toml::to_string(&spec).unwrap()).unwrap())
}

pub fn parsed(contract: &Contract, json: &str) -> Case {
    let mut case = Case::from_json(json).unwrap();
    contract.signature.conform(&mut case).unwrap();
    case
}

pub fn call(contract: &Contract, args: &str) -> Case {
    parsed(contract, &format!(r#"{{"operator":"{}","args":{{{args}}}}}"#, contract.operator()))
}

pub fn excuses_on(hit: &Hit) -> Vec<&'static str> {
    npufuzz_policy::excuses_of(hit).into_iter().map(|excuse| excuse.id).collect()
}
