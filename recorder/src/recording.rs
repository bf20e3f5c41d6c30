//! What all processes of the program have in common: signatures, the table and the summary.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

use npufuzz_model::Signature;

use crate::declarations::Declarations;
use crate::output::Output;
use crate::process::{OpenCall, Process};
use crate::table::{self, Call, KnownArguments, Mark, Table};
use crate::{Summary, description};

pub(crate) struct Recording<'a> {
    pub summary: Summary,
    /// Since the file was last written.
    pub has_changed: bool,
    declarations: Declarations,
    output: Output,
    /// Where the library saves inputs.
    folder: &'a Path,
    /// By the numbers in their plans.
    signatures: Vec<Signature>,
    /// By operator and library, as the library reads them.
    plans: HashMap<(String, Vec<u8>), Vec<u8>>,
    /// Why an operator has no plan.
    undeclared: HashMap<String, String>,
    /// By operator: calls that were counted as not recorded, and whose launches are yet to come.
    undecoded: HashMap<String, u64>,
    arguments: KnownArguments,
    table: Table,
    time: u64,
}

impl<'a> Recording<'a> {
    pub fn new(declarations: Declarations, output: Output, folder: &'a Path) -> Self {
        Self {
            summary: Summary::default(),
            has_changed: false,
            declarations,
            output,
            folder,
            signatures: Vec::new(),
            plans: HashMap::new(),
            undeclared: HashMap::new(),
            undecoded: HashMap::new(),
            arguments: KnownArguments::default(),
            table: Table::default(),
            time: 0,
        }
    }

    pub fn plan(&mut self, operator: &str, library: &[u8]) -> Vec<u8> {
        let make = || match self.declarations.find(operator, Path::new(OsStr::from_bytes(library)))
        {
            Ok(declaration) => {
                // One operator in two libraries has one number, so that its calls fold.
                let known = self.signatures.iter().position(|it| *it == declaration.signature);
                let plan = description::plan(known.unwrap_or(self.signatures.len()), &declaration);
                self.signatures.extend(known.is_none().then_some(declaration.signature));
                plan.to_bytes()
            }
            Err(reason) => {
                self.undeclared.insert(operator.to_owned(), reason);
                Vec::new()
            }
        };
        self.plans.entry((operator.to_owned(), library.to_vec())).or_insert_with(make).clone()
    }

    pub fn tick(&mut self) -> u64 {
        self.time += 1;
        self.time
    }

    pub fn begin(&mut self, description: &[u8]) -> Option<Call> {
        match self.arguments.get(description, &self.signatures) {
            Ok(arguments) => {
                arguments
                    .loss
                    .iter()
                    .for_each(|loss| self.summary.remark(&arguments.operator, loss));
                Some(Call::new(arguments))
            }
            Err(reason) => {
                let signature = description::signature_of(description, &self.signatures);
                self.summary.miss(signature.map_or("an operator", |it| &it.operator), &reason);
                None
            }
        }
    }

    pub fn add(&mut self, open: OpenCall, mark: Mark) {
        if self.table.add(open.call, open.time, mark) {
            self.arguments.forget_unused();
        }
    }

    /// Without a reason, it had no plan.
    pub fn undecoded(&mut self, operator: &str, reason: &str) {
        let undeclared = self.undeclared.get(operator).filter(|_| reason.is_empty());
        self.summary.miss(operator, undeclared.map_or(reason, String::as_str));
        *self.undecoded.entry(operator.to_owned()).or_default() += 1;
    }

    pub fn untracked(&mut self, operator: &str) {
        match self.undecoded.get_mut(operator) {
            Some(count @ 1..) => *count -= 1,
            _ => self.summary.miss(operator, "it was launched with an executor of unknown origin"),
        }
    }

    /// Moves an input that the library saved beside the recording.
    pub fn save(&mut self, call: &mut Call, tensor: u64, file: &str) {
        let Ok(described) = description::read(&call.arguments.description, &self.signatures) else {
            return;
        };
        let Some((slot, view)) = described.case.tensors().nth(tensor as usize) else { return };
        let (operator, input) = (&described.case.operator, described.case.slot_name(slot));
        let mut save = || {
            let name = Path::new(file).file_name();
            let name = name.ok_or(io::Error::other("it is past --save-limit, or unreadable"))?;
            let storage = fs::read(self.folder.join(name))?;
            fs::remove_file(self.folder.join(name))?;
            let packed = table::elements(view, &storage).ok_or(io::ErrorKind::UnexpectedEof)?;
            self.output.save(&input, &packed)
        };
        match save() {
            Ok(name) => call.files.push((tensor, name)),
            Err(error) => {
                self.summary.warn(format!("`{input}` of {operator} was not saved: {error}"))
            }
        }
    }

    /// Writes the file as it would be if the `living` processes made no more calls.
    pub fn write<'p>(
        &mut self,
        living: impl Iterator<Item = &'p Process>,
        blames_deaths: bool,
    ) -> io::Result<()> {
        let mut table = self.table.clone();
        for open in living.flat_map(Process::open_calls) {
            table.add(open.call.clone(), open.time, Mark::None);
        }
        let mut lines = table.take_lines();
        for (_, tally) in lines.iter_mut().filter(|(_, tally)| tally.mark == Mark::DiedIn) {
            tally.mark = if blames_deaths { Mark::DiedIn } else { Mark::Suspect };
        }
        self.summary.describe_file(self.output.shown(), &lines, table.dropped);
        self.output.write(&lines, &self.signatures)?;
        self.has_changed = false;
        Ok(())
    }
}
