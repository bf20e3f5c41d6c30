//! Finding pages in checkouts of the vendor's repositories, with the files that go with them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use npufuzz_contract::Spec;
use walkdir::{DirEntry, WalkDir};

use crate::draft::{self, Material};
use crate::page::Page;
use crate::{Earlier, Import, Skipped, pattern, prototype, rule_ids};

/// The vendor's largest page has a twentieth of this.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The files under a folder in the order of their paths, without what the vendor does not ship.
pub fn files_under(folder: &Path) -> impl Iterator<Item = Result<PathBuf, walkdir::Error>> {
    let is_left_out = |entry: &DirEntry| {
        entry.depth() > 0
            && matches!(entry.file_name().to_str(), Some("experimental" | ".git" | "tests"))
    };
    let entries = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(move |entry| !is_left_out(entry));
    entries
        .map(|entry| entry.map(DirEntry::into_path))
        .filter(|path| !path.as_ref().is_ok_and(|path| path.is_dir()))
}

pub fn is_named(path: &Path, pattern: &regex::Regex) -> bool {
    path.file_name().is_some_and(|name| pattern.is_match(&name.to_string_lossy()))
}

pub fn read_text(path: &Path) -> io::Result<String> {
    read_limited(path, MAX_FILE_BYTES)
}

pub fn read_limited(path: &Path, limit: u64) -> io::Result<String> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is past the limit of {limit} bytes")));
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        io::Error::other(format!(
            "line {line} is in another encoding, such as GBK or UTF-16; save the file as UTF-8"
        ))
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// By operator, the headers that declare it.
pub type Headers = BTreeMap<String, Vec<PathBuf>>;

pub fn headers(files: &[PathBuf], import: &mut Import) -> Headers {
    let mut headers = Headers::new();
    for path in files.iter().filter(|path| is_named(path, pattern!(r"(?i)^acl.*\.h$"))) {
        let text = read_text(path).inspect_err(|error| import.skip(path, error));
        for operator in prototype::operators_in(&text.unwrap_or_default()) {
            headers.entry(operator).or_default().push(path.clone());
        }
    }
    headers
}

pub fn import_page(path: &Path, headers: &Headers, earlier: &Earlier<'_>, import: &mut Import) {
    let page = match read_text(path) {
        Ok(text) => Page::parse(&text),
        Err(error) => return import.skip(path, error),
    };
    let folder = path.parent().filter(|docs| docs.ends_with("docs")).and_then(Path::parent);
    let mut beside = |part: &str, pattern| -> Vec<String> {
        let part = folder.map(|folder| folder.join(part));
        let files = part.iter().flat_map(|part| files_under(part)).flatten();
        files
            .filter(|file| is_named(file, pattern))
            .filter_map(|file| read_text(&file).inspect_err(|error| import.skip(&file, error)).ok())
            .collect()
    };
    let repository = Repository::around(path);
    let material = Material {
        page: &page,
        path: &repository.page,
        programs: &beside("examples", pattern!(r"(?i)^test_aclnn.*\.cpp$")),
        definition: &["op_host", "op_api"]
            .map(|part| beside(part, pattern!(r"(?i)(_def|^aclnn_\w+)\.cpp$")).concat())
            .concat(),
    };
    // A stub has only its name; a page may also leave out one of the two that it is named after.
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let named = stem.split('&').filter(|name| headers.contains_key(*name));
    let mut operators: Vec<&str> = page.operators.iter().map(String::as_str).collect();
    operators.extend(named.filter(|name| !page.operators.iter().any(|known| known == name)));
    if operators.is_empty() {
        import.skip(path, "neither it nor a header has the prototype of a first phase");
    }
    for operator in operators {
        let shared = |header: &&PathBuf| {
            header
                .components()
                .zip(path.components())
                .take_while(|(left, right)| left == right)
                .count()
        };
        let header = headers.get(operator).and_then(|paths| paths.iter().max_by_key(shared));
        let header = header.and_then(|header| read_text(header).ok());
        let known = earlier.contracts.contract(operator).ok();
        let stand_in = known.as_deref().filter(|_| earlier.fills_gaps);
        match draft::contract(operator, header.as_deref(), &material, stand_in) {
            Ok(mut spec) => {
                known.iter().for_each(|known| rule_ids::keep(&mut spec, &known.spec, |_| false));
                import.add(repository.describe(spec), path);
            }
            Err(problem) => import.skip(path, format!("{operator}: {problem}")),
        }
    }
}

/// The vendor defines many kernels that have no first phase, and its pages say more than those do.
pub fn is_vendors(path: &Path) -> bool {
    let name = Repository::around(path).name;
    name.is_some_and(|name| pattern!("^ops-(nn|math|cv|transformer)$").is_match(&name))
}

/// Names the tables of a third party's pages, and the functions of its headers, that gave nothing.
pub fn list_unread<'p>(
    pages: impl Iterator<Item = &'p PathBuf>,
    headers: &Headers,
    import: &mut Import,
) {
    for path in pages.filter(|path| !is_vendors(path)) {
        let page = Page::parse(&read_text(path).unwrap_or_default());
        for operator in &page.operators {
            let section = page.section(operator);
            if section.rows.is_empty() {
                import.skip(
                    path,
                    format!("a part of {operator}: no table of parameters is understood"),
                );
            }
            for line in section.other_tables {
                import.skip(
                    path,
                    format!("a part of {operator}: the table at line {line} is not understood"),
                );
            }
        }
    }
    for (operator, paths) in headers {
        let is_named = |skipped: &Skipped| skipped.reason.starts_with(&format!("{operator}:"));
        if !import.contracts.contains_key(operator)
            && !import.skipped.iter().any(is_named)
            && !is_vendors(&paths[0])
        {
            import.skip(&paths[0], format!("{operator}: it has no page, definition or `--case`"));
        }
    }
}

/// Where a page comes from, in terms that do not depend on where it is checked out.
struct Repository {
    name: Option<String>,
    release: Option<String>,
    revision: Option<String>,
    page: String,
}

impl Repository {
    fn around(page: &Path) -> Self {
        let page = fs::canonicalize(page).unwrap_or_else(|_| page.to_owned());
        let is_root = |folder: &&Path| {
            ["version.cmake", "version.info"].iter().any(|file| folder.join(file).is_file())
                || is_named(folder, pattern!("^ops-[a-z]+$"))
        };
        let root = page.ancestors().skip(1).find(is_root);
        let read = |file: &str| read_text(&root?.join(file)).ok();
        let version = read("version.cmake").or_else(|| read("version.info")).unwrap_or_default();
        let found = |pattern: &regex::Regex| Some(pattern.captures(&version)?[1].to_owned());
        let named =
            found(pattern!(r"set_cann_package\(\s*([\w-]+)")).map(|name| name.replace('_', "-"));
        let relative = root.or(page.parent()).and_then(|root| page.strip_prefix(root).ok());
        Self {
            name: named.or_else(|| Some(root?.file_name()?.to_string_lossy().into())),
            release: found(pattern!(r#"(?m)(?:VERSION "|^Version=)([\w.-]+)"#)),
            revision: revision(read),
            page: relative.unwrap_or(&page).to_string_lossy().into(),
        }
    }

    fn describe(&self, spec: Spec) -> Spec {
        Spec {
            repository: self.name.clone(),
            release: self.release.clone(),
            revision: self.revision.clone(),
            ..spec
        }
    }
}

/// The commit that is checked out, read without running git in a repository that is not ours.
fn revision(read: impl Fn(&str) -> Option<String>) -> Option<String> {
    let head = read(".git/HEAD")?;
    let commit = match head.trim().strip_prefix("ref: ") {
        Some(branch) => read(&format!(".git/{branch}")).or_else(|| {
            read(".git/packed-refs")?.lines().find(|line| line.ends_with(branch)).map(str::to_owned)
        })?,
        None => head,
    };
    pattern!("^[0-9a-f]{9}").find(&commit).map(|found| found.as_str().to_owned())
}
