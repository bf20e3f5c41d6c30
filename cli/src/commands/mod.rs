//! The subcommands, one module each.

use std::process::ExitCode;

mod act;
mod agent;
mod approve;
mod backup;
mod bench;
mod campaign;
mod check;
mod completions;
mod coordinator;
mod coverage;
mod devices;
mod doctor;
mod draft;
mod excuses;
mod file;
mod findings;
mod generate;
mod import;
mod ingest;
mod judge;
mod operators;
mod record;
mod replay;
mod restore;
mod run;
mod seeds;
mod sim;
mod triage;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Fuzz on this host, and print the findings
    Run(Box<run::Args>),
    /// Keep campaigns and findings, and lease jobs to agents
    Coordinator(coordinator::Args),
    /// Run a coordinator's jobs on this host's devices
    Agent(agent::Args),
    /// Start, steer and list campaigns
    Campaign(campaign::Args),
    /// List findings, or show one in full
    Findings(findings::Args),
    #[command(flatten)]
    Act(act::Command),
    /// Say what has not been tried of an operator
    Coverage(coverage::Args),
    /// List the excuses with what each has dropped or keeps suspect, or show one in full
    Excuses(excuses::Args),
    /// List a coordinator's devices and their states
    Devices(devices::Args),
    /// Write a store to a file, also while its coordinator runs
    Backup(backup::Args),
    /// Make a store from a backup or a snapshot
    Restore(restore::Args),
    /// Run saved cases under every oracle; exits 42 if any shows a bug
    Replay(replay::Args),
    /// Take your own calls through confirmation, shrinking and mapping to drafts; exits 42 on a finding
    Triage(triage::Args),
    /// Run a program, and write its aclnn calls as cases; exits with its status
    Record(record::Args),
    /// Check that a host is ready to fuzz, and say what to do if it is not
    Doctor(doctor::Args),
    /// Write a finding's bug report and reproducer
    Draft(draft::Args),
    /// File confirmed findings with the tracker
    File(file::Args),
    /// Release a finding that filing holds back
    Approve(approve::Args),
    /// Name the faults in a runtime, plog, torch_npu or mssanitizer log, and keep them as findings
    Ingest(ingest::Args),
    /// Give the contract's verdict on cases, without running them
    Judge(judge::Args),
    /// List the operators that have a contract
    Operators(operators::Args),
    /// Print the cases that a campaign would try
    Generate(generate::Args),
    /// Check contracts and saved cases; exits 1 on an error
    Check(check::Args),
    /// Write contracts from the vendor's operator pages, or from an installed package
    Import(import::Args),
    /// Measure the farm on the simulator
    Bench(bench::Args),
    /// Turn the vendor's ATK and TTK test cases into seed cases
    Seeds(seeds::Args),
    /// Manage the simulator
    Sim(sim::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(*args),
            Self::Agent(args) => agent::run(args),
            Self::Coordinator(args) => coordinator::run(args),
            Self::Campaign(args) => campaign::run(args),
            Self::Findings(args) => findings::run(args),
            Self::Act(command) => act::run(command),
            Self::Coverage(args) => coverage::run(args),
            Self::Excuses(args) => excuses::run(args),
            Self::Devices(args) => devices::run(args),
            Self::Backup(args) => backup::run(args),
            Self::Restore(args) => restore::run(args),
            Self::Replay(args) => replay::run(args),
            Self::Triage(args) => triage::run(args),
            Self::Record(args) => record::run(args),
            Self::Doctor(args) => doctor::run(args),
            Self::Draft(args) => draft::run(args),
            Self::File(args) => file::run(args),
            Self::Approve(args) => approve::run(args),
            Self::Ingest(args) => ingest::run(args),
            Self::Judge(args) => judge::run(args),
            Self::Operators(args) => operators::run(args),
            Self::Generate(args) => generate::run(args),
            Self::Check(args) => check::run(args),
            Self::Import(args) => import::run(args),
            Self::Bench(args) => bench::run(args),
            Self::Seeds(args) => seeds::run(args),
            Self::Sim(args) => sim::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}
