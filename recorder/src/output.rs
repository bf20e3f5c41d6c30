//! The recording's file, and the saved inputs beside it.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process;

use npufuzz_model::Signature;
use serde_json::Value;

use crate::description;
use crate::table::{Call, Mark, Tally};

pub(crate) struct Output {
    /// As the user gave it.
    shown: PathBuf,
    path: PathBuf,
    saved_inputs: u64,
}

impl Output {
    /// Fails now if the file could not be written later, and leaves an earlier one as it is.
    pub fn new(given: &Path) -> io::Result<Self> {
        let path = given.canonicalize().or_else(|_| std::path::absolute(given))?;
        if path.metadata().is_ok_and(|found| !found.is_file()) || path.file_name().is_none() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let output = Self { shown: given.to_owned(), path, saved_inputs: 0 };
        File::create(output.staged())?;
        fs::remove_file(output.staged())?;
        Ok(output)
    }

    pub fn shown(&self) -> &Path {
        &self.shown
    }

    /// A reader sees the earlier file or this one, and never a part.
    pub fn write(&self, lines: &[(Call, Tally)], signatures: &[Signature]) -> io::Result<()> {
        let write = || {
            let mut file = BufWriter::new(File::create(self.staged())?);
            for (call, tally) in lines {
                serde_json::to_writer(&mut file, &line(call, tally, signatures)?)?;
                file.write_all(b"\n")?;
            }
            file.flush()?;
            fs::rename(self.staged(), &self.path)
        };
        write().inspect_err(|_| drop(fs::remove_file(self.staged())))
    }

    /// Gives the name of the file, such as `calls.jsonl.1.self.bin`.
    pub fn save(&mut self, input: &str, packed: &[u8]) -> io::Result<String> {
        self.saved_inputs += 1;
        let own = self.path.file_name().unwrap_or_default().display();
        let input = input.replace('[', "-").replace(']', "");
        let name = format!("{own}.{}.{input}.bin", self.saved_inputs);
        fs::write(self.path.with_file_name(&name), packed)?;
        Ok(name)
    }

    fn staged(&self) -> PathBuf {
        self.path.with_added_extension(format!("{}.part", process::id()))
    }
}

fn line(call: &Call, tally: &Tally, signatures: &[Signature]) -> io::Result<Value> {
    let described = description::read(&call.arguments.description, signatures);
    let mut case = described.map_err(io::Error::other)?.case;
    let slots: Vec<_> = case.tensors().map(|(slot, _)| slot).collect();
    for (number, packed) in &call.contents {
        if let Some(tensor) = case.tensor_mut(slots[*number as usize]) {
            tensor.values = tensor.dtype.decode_all(packed).collect();
        }
    }
    let mut line = serde_json::to_value(&case)?;
    for (number, file) in &call.files {
        let slot = slots[*number as usize];
        let name = case.args.get_index(slot.param).map_or("", |(name, _)| name);
        let arg = &mut line["args"][name];
        let tensor = if let Some(member) = slot.member { &mut arg[member] } else { arg };
        tensor["file"] = file.as_str().into();
    }
    line["count"] = tally.count.into();
    if call.status != 0 {
        line["status"] = call.status.into();
    }
    if tally.mark > Mark::Suspect {
        line["faulted"] = true.into();
    }
    Ok(line)
}
